//! Computes the features of every row of a split.

use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;

use super::describe;
use super::matrix::{Feature, FeatureMatrix};
use super::target_stats::{EncodingMode, TargetStats};
use crate::dataset::Split;

/// Computes the features of a held-out split that is small enough to keep in memory.
pub fn compute_matrix(split: &Split, stats: &TargetStats) -> FeatureMatrix {
    let values = blocks(split, stats, EncodingMode::HeldOut).flatten().collect();
    FeatureMatrix::new(names(split, stats), values)
}

/// Writes a split's features, holding those of only a few hundred learners in memory at a time.
pub fn write_matrix(
    split: &Split,
    stats: &TargetStats,
    mode: EncodingMode,
    folder: &Path,
) -> Result<()> {
    FeatureMatrix::write(&names(split, stats), blocks(split, stats, mode), folder)
}

fn names(split: &Split, stats: &TargetStats) -> Vec<Feature> {
    let (first_row, _) = split.excerpt(&[(0, 1)]);
    let mut features = Vec::new();
    describe(&first_row, &first_row.history(0), stats, EncodingMode::HeldOut, &mut features);
    features
}

/// Each learner's values, in order.
fn blocks(
    split: &Split,
    stats: &TargetStats,
    mode: EncodingMode,
) -> impl Iterator<Item = Vec<f32>> {
    const LEARNERS_AT_ONCE: usize = 256;
    let learners = split.learners.len();
    (0..learners).step_by(LEARNERS_AT_ONCE).flat_map(move |first| {
        let block = |learner| {
            let mut values = Vec::new();
            describe(split, &split.history(learner), stats, mode, &mut values);
            values
        };
        (first..learners.min(first + LEARNERS_AT_ONCE))
            .into_par_iter()
            .map(block)
            .collect::<Vec<_>>()
    })
}
