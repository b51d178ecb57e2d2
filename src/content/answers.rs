//! The rows of a split, grouped by concept and by item.

use rustc_hash::FxHashMap;

use crate::dataset::{Split, Vocabulary};

/// Later attempts at a concept are too few, and too unlike the first, to share a slope with them.
pub const MAX_ATTEMPTS: usize = 30;

/// A row that practises a concept.
#[derive(Clone, Copy)]
pub struct Attempt {
    pub row: u32,
    /// The learner's number of earlier attempts at the concept.
    pub earlier: u32,
}

/// Each group is in the order of the rows, so one learner's are adjacent.
pub struct Answers<'a> {
    pub split: &'a Split,
    pub names: &'a Vocabulary,
    pub by_concept: Vec<Vec<Attempt>>,
    /// Indexed by [`Self::item`].
    pub by_item: Vec<Vec<u32>>,
    learners: Vec<u32>,
}

impl<'a> Answers<'a> {
    pub fn new(split: &'a Split, names: &'a Vocabulary) -> Self {
        let mut answers = Self {
            split,
            names,
            by_concept: vec![Vec::new(); names.concepts.len()],
            by_item: vec![Vec::new(); names.items.len() + names.concepts.len()],
            learners: Vec::with_capacity(split.rows()),
        };
        for (learner, history) in (0..).zip(split.histories()) {
            let mut attempts = FxHashMap::<_, u32>::default();
            for row in history.rows {
                for member in split.members(row) {
                    let count = attempts.entry(member).or_default();
                    let attempt = Attempt { row: row as u32, earlier: *count };
                    answers.by_concept[member.0 as usize].push(attempt);
                    *count += 1;
                }
                let item = answers.item(row as u32);
                answers.by_item[item].push(row as u32);
                answers.learners.push(learner);
            }
        }
        answers
    }

    /// A row without an item has its concept as one, numbered after the real items.
    pub fn item(&self, row: u32) -> usize {
        match self.split.item(row as usize) {
            Some(item) => item.0 as usize,
            None => self.names.items.len() + self.split.columns.concept[row as usize] as usize,
        }
    }

    pub fn learner(&self, row: u32) -> usize {
        self.learners[row as usize] as usize
    }

    pub fn is_correct(&self, row: u32) -> bool {
        self.split.columns.correct[row as usize] == 1
    }

    pub fn accuracy(&self, rows: impl ExactSizeIterator<Item = u32>) -> f64 {
        let count = rows.len();
        rows.filter(|&row| self.is_correct(row)).count() as f64 / count as f64
    }
}
