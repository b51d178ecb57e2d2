//! Sequences stored as indices into a table of their distinct values.

use tch::{Kind, Tensor};

use crate::nn::kernels::is_fused;
use crate::nn::ops::lookup;

/// A [batch, time, width] tensor stored as indices into a table, so that a row-wise operation runs
/// once per distinct row.
pub struct IndexedSequence {
    /// [distinct, width]
    pub table: Tensor,
    /// [batch, time]
    pub rows: Tensor,
}

impl IndexedSequence {
    /// Deduplicates ids of any shape. The table holds the distinct ids.
    pub fn distinct(ids: &Tensor) -> Self {
        // The number of distinct ids would have to be read back from a GPU.
        if !is_fused(ids) {
            return Self::with_row_for_each(ids.flatten(0, -1), &ids.size());
        }
        let (table, rows) = ids.internal_unique(true, true);
        Self { table, rows }
    }

    /// Stores [batch, time, width] with a table row for each step.
    pub fn dense(sequence: &Tensor) -> Self {
        Self::with_row_for_each(sequence.flatten(0, 1), &sequence.size()[..2])
    }

    fn with_row_for_each(table: Tensor, shape: &[i64]) -> Self {
        let rows = Tensor::arange(table.size()[0], (Kind::Int64, table.device()));
        Self { rows: rows.view(shape), table }
    }

    /// Applies a row-wise operation to the table.
    pub fn map(&self, operation: impl FnOnce(&Tensor) -> Tensor) -> Self {
        Self { table: operation(&self.table), rows: self.rows.shallow_clone() }
    }

    /// Expands to [batch, time, width].
    pub fn gather(&self) -> Tensor {
        lookup(&self.table, &self.rows)
    }
}
