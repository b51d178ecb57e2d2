//! The statistics of a data set that papers print.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::histories::LearnerRows;
use crate::data::raw::RawTable;
use crate::dataset::ABSENT;

/// Over all three splits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub learners: usize,
    pub answers: usize,
    /// A set of concepts counts as its members.
    pub concepts: usize,
    pub items: usize,
    pub correct: usize,
    /// The median number of a learner's answers.
    pub median_length: usize,
}

impl Totals {
    pub fn of(table: &RawTable, histories: &[LearnerRows]) -> Self {
        let rows = || histories.iter().flat_map(|history| &history.rows).map(|&row| row as usize);
        let ids = |column: &[u32]| {
            FxHashSet::from_iter(rows().filter_map(|row| column.get(row)).copied())
        };
        let members = |id| table.members.get(&id).cloned().unwrap_or_else(|| vec![id]);
        let concepts =
            FxHashSet::from_iter(ids(&table.columns.concept).into_iter().flat_map(members));
        let mut lengths = Vec::from_iter(histories.iter().map(|history| history.rows.len()));
        lengths.sort_unstable();
        Self {
            learners: histories.len(),
            answers: lengths.iter().sum(),
            concepts: concepts.len(),
            items: ids(&table.columns.item).into_iter().filter(|&id| id != ABSENT).count(),
            correct: rows().filter(|&row| table.columns.correct[row] == 1).count(),
            median_length: lengths.get(lengths.len() / 2).copied().unwrap_or(0),
        }
    }
}
