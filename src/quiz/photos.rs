//! The photo features of a split's rows.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use half::f16;

use super::column::Column;
use super::question::ABSENT;
use crate::json;

#[derive(Debug)]
pub struct Photos {
    pub width: usize,
    /// For each row, which vector is its photo's, or [`ABSENT`].
    index: Column<u32>,
    vectors: Arc<Column<f16>>,
}

impl Photos {
    pub const WIDTH: &str = "width.json";
    pub const INDEX: &str = "index";
    pub const VECTORS: &str = "vectors";

    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self {
            width: json::read(&folder.join(Self::WIDTH))?,
            index: Column::open(&folder.join(Self::INDEX))?,
            vectors: Arc::new(Column::open(&folder.join(Self::VECTORS))?),
        })
    }

    pub fn of_row(&self, row: usize) -> Option<&[f16]> {
        let index = self.index[row];
        (index != ABSENT).then(|| &self.vectors[index as usize * self.width..][..self.width])
    }

    /// The photos of the chosen rows.
    pub fn gather(&self, rows: &[u32]) -> Self {
        let index = self.index.gather(rows, self.index.len());
        Self { width: self.width, index, vectors: self.vectors.clone() }
    }
}
