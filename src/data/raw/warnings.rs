//! Counts the problems found in the data.

use std::collections::BTreeMap;

/// Counted remarks on the data. They name no path, since they are cached and files move.
#[derive(Default)]
pub struct DataWarnings(BTreeMap<String, usize>);

impl DataWarnings {
    /// Counts `cases` more of what `text` describes. `{}` in it stands for the total.
    pub fn count(&mut self, cases: usize, text: &str) {
        if cases > 0 {
            *self.0.entry(text.to_owned()).or_default() += cases;
        }
    }

    pub fn lines(&self) -> Vec<String> {
        self.0.iter().map(|(text, cases)| text.replacen("{}", &cases.to_string(), 1)).collect()
    }
}
