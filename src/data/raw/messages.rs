//! Counts what is found in the data.

use std::collections::BTreeMap;

use crate::plural::counted;

/// Messages about the data, each with a count. They contain no paths, since they are cached.
#[derive(Default)]
pub struct CountedMessages(BTreeMap<String, usize>);

impl CountedMessages {
    /// Adds `cases` to the count of the message `text`, which [`counted`] fills in with the total.
    pub fn count(&mut self, cases: usize, text: &str) {
        if cases > 0 {
            *self.0.entry(text.to_owned()).or_default() += cases;
        }
    }

    /// Adds a message that has no count.
    pub fn add(&mut self, text: &str) {
        self.count(1, text);
    }

    pub fn lines(&self) -> Vec<String> {
        self.0.iter().map(|(text, cases)| counted(*cases, text)).collect()
    }
}
