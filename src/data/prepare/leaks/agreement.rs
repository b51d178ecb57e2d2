//! Tells copies of an answer from rows that agree with it by chance.
//!
//! A copy has the answer of its original, right or wrong. A retry often changes a wrong answer, and
//! seldom follows a right one.

use rayon::prelude::*;

use crate::data::prepare::histories::LearnerRows;
use crate::data::raw::RawTable;

/// A row that may be a copy.
#[derive(Clone, Copy)]
pub struct Pair {
    pub original: u32,
    pub row: u32,
}

/// Below this share of the rows, copies cannot move a score by more than about 0.002.
const MIN_SHARE: f64 = 0.005;
/// The shares of copies among the pairs from which all count as copies, and from which some do.
const COPIES: f64 = 0.85;
const MIXED: f64 = 0.5;
/// With fewer expected changes of a right answer or of a wrong one, a mixture could be chance.
const MIN_EXPECTED_FOR_MIXED: f64 = 30.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Independent,
    Mixed,
    Copies,
}

/// The counts are for a wrong original, and for a right one.
#[derive(Clone, Copy, Default)]
pub struct Agreement {
    pub pairs: usize,
    changed: [usize; 2],
    /// How many would change if each row had another of its learner's answers.
    expected: [f64; 2],
}

impl Agreement {
    /// `pairs` finds the pairs in one history.
    pub fn of(
        table: &RawTable,
        histories: &[LearnerRows],
        pairs: impl Fn(&[u32]) -> Vec<Pair> + Sync,
    ) -> Self {
        let in_history =
            |history: &LearnerRows| Self::in_history(table, &history.rows, &pairs(&history.rows));
        let parts: Vec<Self> = histories.par_iter().map(in_history).collect();
        parts.into_iter().sum()
    }

    pub fn in_history(table: &RawTable, rows: &[u32], pairs: &[Pair]) -> Self {
        let mut counts = Self { pairs: pairs.len(), ..Self::default() };
        if pairs.is_empty() {
            return counts;
        }
        let answer = |row: u32| usize::from(table.columns.correct[row as usize]);
        let right: usize = rows.iter().map(|&row| answer(row)).sum();
        let opposites = [right, rows.len() - right];
        for &Pair { original, row } in pairs {
            let side = answer(original);
            counts.changed[side] += usize::from(answer(row) != side);
            counts.expected[side] += opposites[side] as f64 / (rows.len() - 1) as f64;
        }
        counts
    }

    pub fn agreeing(&self) -> usize {
        self.pairs - self.changed[0] - self.changed[1]
    }

    /// The share of the pairs that could be copies. It shrinks to 0 where there is little evidence.
    fn copy_share(&self) -> f64 {
        let share = |side: usize| {
            (self.expected[side] - self.changed[side] as f64) / (self.expected[side] + 1.0)
        };
        share(0).min(share(1))
    }

    pub fn are_copies(&self) -> bool {
        self.copy_share() >= COPIES
    }

    /// Whether every pair agrees, where chance would do that at most one time in twenty.
    pub fn is_exact(&self) -> bool {
        self.changed == [0, 0] && self.expected.iter().sum::<f64>() >= 3.0
    }

    /// Too few pairs to matter among so many `rows` count as independent.
    pub fn verdict(&self, rows: usize) -> Verdict {
        let is_clear = self.expected.iter().all(|&count| count >= MIN_EXPECTED_FOR_MIXED);
        match self.copy_share() {
            _ if (self.agreeing() as f64) < MIN_SHARE * rows as f64 => Verdict::Independent,
            COPIES.. => Verdict::Copies,
            MIXED.. if is_clear => Verdict::Mixed,
            _ => Verdict::Independent,
        }
    }
}

impl std::iter::Sum for Agreement {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            pairs: sum.pairs + part.pairs,
            changed: [0, 1].map(|side| sum.changed[side] + part.changed[side]),
            expected: [0, 1].map(|side| sum.expected[side] + part.expected[side]),
        })
    }
}
