//! Sequences stored as indices into a table of their distinct values.

use tch::Tensor;

use crate::nn::ops::lookup;

/// [batch, time, width] as rows of a table, so that what is done to each row is done once.
pub struct IndexedSequence {
    /// [distinct, width]
    pub table: Tensor,
    /// [batch, time]
    pub rows: Tensor,
}

impl IndexedSequence {
    /// The distinct ids among [batch, time], as the table.
    pub fn distinct(ids: &Tensor) -> Self {
        let (table, rows) = ids.internal_unique(true, true);
        Self { table, rows }
    }

    pub fn map(&self, each: impl FnOnce(&Tensor) -> Tensor) -> Self {
        Self { table: each(&self.table), rows: self.rows.shallow_clone() }
    }

    pub fn gather(&self) -> Tensor {
        lookup(&self.table, &self.rows)
    }
}
