//! A split's features: a row of floats for each of its rows.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::dataset::{Column, ColumnWriter};
use crate::json;

/// What a feature is computed from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FeatureGroup {
    Question,
    User,
    Species,
    /// The learner's history and the population together.
    Both,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feature {
    pub name: String,
    pub group: FeatureGroup,
}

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
        json::write(&folder.join("features.json"), &features)?;
        let mut file = ColumnWriter::create(folder.join("values"))?;
        blocks.try_for_each(|block| file.append(&block))?;
        file.finish()
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let features = json::read(&folder.join("features.json"))?;
        Ok(Self { features, values: Column::open(&folder.join("values"))? })
    }

    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.features.len()..][..self.features.len()]
    }
}
