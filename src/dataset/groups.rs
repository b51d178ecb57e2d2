//! A column of `columns.groups`. It is kept outside the splits, so that no model can read it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// How many of a column's values get a group of their own.
const MAX_GROUPS: usize = 30;

#[derive(Serialize, Deserialize)]
pub struct Groups {
    pub column: String,
    /// The most frequent values, in order.
    pub names: Vec<String>,
    /// Each row's index in `names`, followed by [`Groups::LEFTOVERS`].
    pub rows: Vec<u8>,
}

impl Groups {
    pub const LEFTOVERS: [&str; 2] = ["all others", "unknown"];

    /// `values` has each row's, unless it is missing.
    pub fn new(column: &str, values: &[Option<&str>]) -> Self {
        let mut counts = BTreeMap::<&str, usize>::new();
        values.iter().flatten().for_each(|value| *counts.entry(value).or_default() += 1);
        let mut names = Vec::from_iter(counts.keys().copied());
        names.sort_by_key(|name| Reverse(counts[name]));
        names.truncate(MAX_GROUPS);
        names.sort_by_key(|&name| (name.parse::<i64>().ok(), name));
        let group = |value: &Option<&str>| match value {
            Some(value) => names.iter().take_while(|name| *name != value).count() as u8,
            None => names.len() as u8 + 1,
        };
        let rows = values.iter().map(group).collect();
        Self { column: column.into(), names: names.into_iter().map(Into::into).collect(), rows }
    }
}
