//! Bounds the cost of an audit.
//!
//! An audit makes seven or eight calls, and four more for a model with rounding noise.

use crate::dataset::Split;

/// About how many rows one call to the model may have.
#[derive(Clone, Copy)]
pub struct RowBudget(pub(super) usize);

impl RowBudget {
    const MIN_ROWS: usize = 400;

    /// For a model whose time is proportional to the rows: all calls together then cost little
    /// more than predicting `split` once.
    pub fn in_process(split: &Split) -> Self {
        Self((split.rows() / 4).clamp(Self::MIN_ROWS, 8_000))
    }

    /// For a user's program, which takes longer to start than to predict thousands of rows.
    pub fn program(split: &Split) -> Self {
        Self((split.rows() / 2).clamp(20_000, 50_000))
    }

    /// For a first look at a model, which should take no more than seconds.
    pub fn minimal(_: &Split) -> Self {
        Self(Self::MIN_ROWS)
    }

    /// The most scored rows that are kept of the longest history.
    pub(super) fn longest_history(self) -> usize {
        2 * self.0
    }
}
