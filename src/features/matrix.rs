//! A split's features: a row of floats for each of its rows.

use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::describe;
use super::target_stats::{EncodingMode, TargetStats};
use crate::dataset::{Column, ColumnWriter, Split};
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
    /// The features of a held-out split that is small enough to keep in memory.
    pub fn compute(split: &Split, population: &TargetStats) -> Self {
        let values: Vec<f32> = blocks(split, population, EncodingMode::HeldOut).flatten().collect();
        Self { features: names(split, population), values: values.into() }
    }

    /// Writes a split's features, holding only a few hundred learners' at a time.
    pub fn write(
        split: &Split,
        population: &TargetStats,
        standpoint: EncodingMode,
        folder: &Path,
    ) -> Result<()> {
        json::write(&folder.join("features.json"), &names(split, population))?;
        let mut file = ColumnWriter::create(folder.join("values"))?;
        blocks(split, population, standpoint).try_for_each(|block| file.append(&block))?;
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

fn names(split: &Split, population: &TargetStats) -> Vec<Feature> {
    let (first_row, _) = split.excerpt(&[(0, 1)]);
    let mut features = Vec::new();
    describe(&first_row, &first_row.history(0), population, EncodingMode::HeldOut, &mut features);
    features
}

/// Each learner's values, in order.
fn blocks(
    split: &Split,
    population: &TargetStats,
    standpoint: EncodingMode,
) -> impl Iterator<Item = Vec<f32>> {
    const LEARNERS_AT_ONCE: usize = 256;
    let learners = split.learners.len();
    (0..learners).step_by(LEARNERS_AT_ONCE).flat_map(move |first| {
        let block = |learner| {
            let mut values = Vec::new();
            describe(split, &split.history(learner), population, standpoint, &mut values);
            values
        };
        (first..learners.min(first + LEARNERS_AT_ONCE))
            .into_par_iter()
            .map(block)
            .collect::<Vec<_>>()
    })
}
