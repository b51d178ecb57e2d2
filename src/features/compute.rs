//! Computes the features of every row of a split.

use std::path::Path;

use anyhow::Result;
use cb_runtime::features::{AvailableColumns, Feature, FeatureSource, FeatureState, Sink};

use super::matrix::FeatureMatrix;
use super::parallel::map_histories;
use super::target_stats::{EncodingMode, TargetStats};
use crate::dataset::{History, Split};

/// Computes the features of a held-out split that is small enough to keep in memory.
pub fn compute_matrix(split: &Split, stats: &TargetStats) -> FeatureMatrix {
    let values = blocks(split, stats, EncodingMode::HeldOut).flatten().collect();
    FeatureMatrix::new(feature_names(split, stats), values)
}

/// Writes a split's features, holding those of only a few hundred learners in memory at a time.
pub fn write_matrix(
    split: &Split,
    stats: &TargetStats,
    mode: EncodingMode,
    folder: &Path,
) -> Result<()> {
    FeatureMatrix::write(&feature_names(split, stats), blocks(split, stats, mode), folder)
}

pub(super) fn feature_names(split: &Split, stats: &TargetStats) -> Vec<Feature> {
    let (first_row, _) = split.excerpt(&[(0, 1)]);
    let mut features = Vec::new();
    emit_history(&first_row, &first_row.history(0), stats, EncodingMode::HeldOut, &mut features);
    features
}

/// One block of values per learner, in order.
fn blocks(
    split: &Split,
    stats: &TargetStats,
    mode: EncodingMode,
) -> impl Iterator<Item = Vec<f32>> {
    let width = feature_names(split, stats).len();
    map_histories(split, move |history| {
        let mut values = Vec::with_capacity(history.rows.len() * width);
        emit_history(split, history, stats, mode, &mut values);
        values
    })
}

fn emit_history(
    split: &Split,
    history: &History,
    stats: &TargetStats,
    mode: EncodingMode,
    sink: &mut impl Sink,
) {
    let columns = AvailableColumns {
        layout: &split.layout,
        has_items: !split.columns.item.is_empty(),
        has_feedback: !split.columns.feedback.is_empty(),
    };
    let source = FeatureSource { columns, encoder: stats.encoder(mode, history.learner) };
    let mut state = FeatureState::default();
    history.steps().for_each(|(question, answer)| state.step(&source, &question, answer, sink));
}
