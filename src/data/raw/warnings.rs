//! Counts the problems found in the data.

use std::collections::BTreeMap;

/// Warnings about the data, each with a count. They contain no paths, since they are cached.
#[derive(Default)]
pub struct DataWarnings(BTreeMap<String, usize>);

impl DataWarnings {
    /// Adds `cases` to the count of the warning `text`, in which `{}` stands for the total.
    pub fn count(&mut self, cases: usize, text: &str) {
        if cases > 0 {
            *self.0.entry(text.to_owned()).or_default() += cases;
        }
    }

    pub fn lines(&self) -> Vec<String> {
        self.0.iter().map(|(text, cases)| text.replacen("{}", &cases.to_string(), 1)).collect()
    }
}
