//! Which columns the rows of a data set have.

use serde::{Deserialize, Serialize};

pub const TAXONOMIC_RANKS: [&str; 2] = ["genus", "family"];

/// The schema of a split's columns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// The most options that a question has; 0 in binary data.
    pub width: usize,
    /// Whether options name concepts, as species do, rather than belong to a question, as A to D do.
    pub options_are_concepts: bool,
    /// The names of the categorical columns.
    pub tags: Vec<String>,
    /// Whether `tags` has the genus and the family that `data.taxonomy` gave.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_taxonomy: bool,
    /// The names of the numeric columns.
    pub numbers: Vec<String>,
    /// The names of the numeric columns that are known only after the answer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    /// Whether the target rows are candidates: questions without an answer. Each is predicted as
    /// the next question after the answers before it, and no other row depends on it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub candidates: bool,
}

impl Layout {
    /// Whether the categorical column of this name is from `data.taxonomy`, and not the user's own.
    pub fn is_taxonomic(&self, tag: &str) -> bool {
        self.has_taxonomy && TAXONOMIC_RANKS.contains(&tag)
    }
}
