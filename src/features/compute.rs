//! Computes the features of every row of a split.

use std::path::Path;

use anyhow::Result;

use super::after::AfterHistory;
use super::forgetting::PracticeHistory;
use super::items::ItemHistory;
use super::learner_state::LearnerState;
use super::matrix::{Feature, FeatureMatrix};
use super::parallel::map_histories;
use super::residuals::Residuals;
use super::sink::{AvailableColumns, Sink};
use super::target_stats::{EncodingMode, TargetStats};
use super::{question, species, user};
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
    map_histories(split, move |history| {
        let mut values = Vec::new();
        emit_history(split, history, stats, mode, &mut values);
        values
    })
}

/// Emits the features of each row of a history, updating the running state after each answer.
/// A question with several members gets the mean of their features.
fn emit_history(
    split: &Split,
    history: &History,
    stats: &TargetStats,
    mode: EncodingMode,
    sink: &mut impl Sink,
) {
    let columns = AvailableColumns::of(split);
    let encoder = stats.encoder(mode, history.learner);
    let (mut state, mut residuals) = (LearnerState::default(), Residuals::default());
    let mut after = AfterHistory::new(&split.layout.after);
    let (mut items, mut practice) = (ItemHistory::default(), PracticeHistory::default());
    let mut members = Vec::new();
    for (question, answer) in history.steps() {
        members.clear();
        members.extend(question.members.iter().map(|&concept| {
            let past = state.concept(concept).outcomes;
            (concept, encoder.expected_accuracy(&question, concept, &past))
        }));
        question::emit(&question, &columns, sink);
        sink.put_mean(&members, |&(concept, ref expected), sink| {
            user::emit(&question, concept, &state, &columns, sink);
            species::emit(&question, concept, &encoder, &columns, sink);
            residuals.emit(concept, expected, sink);
            after.emit(concept, sink);
        });
        practice.emit(&question, columns.has_items, sink);
        let statistics = columns.has_items.then(|| items.statistics(&question, &state, &encoder));
        if let Some(statistics) = &statistics {
            items.emit(&question, statistics, sink);
        }

        let Some(answer) = answer else { continue };
        if let Some(statistics) = &statistics {
            items.observe(&question, statistics, answer.correct);
        }
        practice.observe(&question, answer.correct);
        residuals.observe(&members, answer);
        after.observe(&question, answer);
        state.observe(&question, answer);
    }
}
