//! The learners that a model was trained on. This stays in the cache, and is not shared with the model.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use crate::dataset::{Column, History, Split};
use crate::rng::stable_hash;

/// A hash of each name, and the last position seen.
pub struct Roster(BTreeMap<u64, u64>);

impl Roster {
    pub const FILE: &str = "roster";

    pub fn save(train: &Split, folder: &Path) -> Result<()> {
        let entry = |history: History| {
            [
                stable_hash("roster", history.learner),
                train.columns.position[history.rows.end - 1].into(),
            ]
        };
        Column::save(&train.histories().map(entry).collect::<Vec<_>>(), &folder.join(Self::FILE))
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let entries = Column::<[u64; 2]>::open_or_empty(&folder.join(Self::FILE))?;
        Ok(Self(entries.iter().map(|&[learner, last]| (learner, last)).collect()))
    }

    /// The number of learners in `split` whose target rows overlap the training rows, judging by
    /// name and position, and the number of their target rows.
    pub fn overlap(&self, split: &Split) -> (usize, usize) {
        let was_trained_on = |history: &History| {
            let first = history.rows.clone().find(|&row| split.is_target(row));
            let last = self.0.get(&stable_hash("roster", history.learner));
            first
                .zip(last)
                .is_some_and(|(row, &last)| u64::from(split.columns.position[row]) <= last)
        };
        let targets = |history: History| history.rows.filter(|&row| split.is_target(row)).count();
        let counts = Vec::from_iter(split.histories().filter(was_trained_on).map(targets));
        (counts.len(), counts.iter().sum())
    }
}
