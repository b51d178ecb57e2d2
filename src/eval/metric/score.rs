//! Computes every metric of a prediction.

use std::collections::BTreeMap;

use super::descriptor::Computation;
use super::registry::Metric;
use super::row::{ClassifiedRow, ScoredRow};
use crate::dataset::{Prediction, Split};
use crate::eval::estimate::Estimate;

/// Every metric that is defined on `rows`, which must be in ascending order.
pub fn score(split: &Split, prediction: &Prediction, rows: &[usize]) -> BTreeMap<Metric, Estimate> {
    let by_learner = Vec::from_iter(split.by_learner(rows).map(|(_, rows)| rows));
    let with_learners = (by_learner.iter().enumerate())
        .flat_map(|(learner, rows)| rows.iter().map(move |&row| (learner, row)));
    if prediction.concept_rank.is_empty() {
        let mut scored = Vec::with_capacity(rows.len());
        with_learners.for_each(|(learner, row)| {
            scored.push(ScoredRow::new(split, prediction, learner, row))
        });
        score_answers(scored, by_learner.len())
    } else {
        let rows = with_learners.filter_map(|(learner, row)| {
            Some((learner, ClassifiedRow::new(split, prediction, row)?))
        });
        score_classifier(&rows.collect::<Vec<_>>(), by_learner.len())
    }
}

pub(super) fn score_answers(
    mut rows: Vec<ScoredRow>,
    learners: usize,
) -> BTreeMap<Metric, Estimate> {
    // The bits of non-negative floats are in the same order, and compare faster.
    rows.sort_unstable_by_key(|row| row.p_correct.abs().to_bits());
    let estimate = |metric: Metric| Some((metric, metric.estimate(&rows, learners)?));
    Metric::ALL.into_iter().filter_map(estimate).collect()
}

/// Each row is paired with its learner's index.
fn score_classifier(
    rows: &[(usize, ClassifiedRow)],
    learners: usize,
) -> BTreeMap<Metric, Estimate> {
    let estimate = |metric: Metric| {
        let Computation::Classifier(is_hit) = metric.descriptor().computation else { return None };
        let hits = rows.iter().map(|(learner, row)| (*learner, is_hit(row).into()));
        Some((metric, Estimate::mean(learners, hits)?))
    };
    Metric::ALL.into_iter().filter_map(estimate).collect()
}
