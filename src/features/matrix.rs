//! Storage for a split's features: a row-major matrix of floats, with named columns.

use std::path::Path;

use anyhow::Result;
use cb_runtime::features::Feature;

use crate::dataset::{Column, ColumnWriter};
use crate::json;

const NAMES_FILE: &str = "features.json";
const VALUES_FILE: &str = "values";

pub struct FeatureMatrix {
    pub features: Vec<Feature>,
    values: Column<f32>,
}

impl FeatureMatrix {
    pub(super) fn new(features: Vec<Feature>, values: Vec<f32>) -> Self {
        Self { features, values: values.into() }
    }

    /// Writes a matrix from consecutive blocks of rows.
    pub(super) fn write(
        features: &[Feature],
        mut blocks: impl Iterator<Item = Vec<f32>>,
        folder: &Path,
    ) -> Result<()> {
        json::write(&folder.join(NAMES_FILE), &features)?;
        let mut file = ColumnWriter::create(folder.join(VALUES_FILE))?;
        blocks.try_for_each(|block| file.append(&block))?;
        file.finish()
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let features = json::read(&folder.join(NAMES_FILE))?;
        Ok(Self { features, values: Column::open(&folder.join(VALUES_FILE))? })
    }

    /// A copy of the given rows.
    pub fn gather(&self, rows: &[u32]) -> Self {
        let values = self.values.gather(rows, self.values.len() / self.features.len());
        Self { features: self.features.clone(), values }
    }

    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.features.len()..][..self.features.len()]
    }
}
