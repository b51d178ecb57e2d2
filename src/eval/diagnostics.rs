//! A run's diagnostics: scores by slice, calibration, learning curves and confusions.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::metric::{CALIBRATION_BINS, Metric, RunningScores, ScoredRow, calibration_bin};
use super::strata::Strata;
use crate::dataset::{Prediction, Split};

pub const SLICE_METRICS: [Metric; 4] =
    [Metric::Auc, Metric::LogLoss, Metric::ErrorAp, Metric::McAccuracy];
/// Rows' groups are looked up for this many at once, so that the cache misses overlap.
const BLOCK_ROWS: usize = 1024;
const RECALL_STEPS: usize = 50;
const LEARNING_CURVE_POINTS: usize = 21;
const MAX_CONFUSIONS: usize = 12;

/// Every value is a mean over seeds and folds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Diagnostics {
    pub slices: Vec<Slice>,
    /// One for each bin of `p_correct`.
    pub calibration: Vec<OutcomeBin>,
    /// The precision for incorrect answers, at evenly spaced recalls up to 1.
    pub precision: Vec<f64>,
    /// One for each number of earlier attempts at the concept, from 0.
    pub learning: Vec<OutcomeBin>,
    /// The most frequent confusions. Empty unless options are concepts.
    pub confusions: Vec<Confusion>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Slice {
    pub name: String,
    pub groups: Vec<SliceGroup>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SliceGroup {
    pub name: String,
    pub rows: usize,
    /// The fraction of correct answers.
    #[serde(rename = "right")]
    pub correct_rate: f64,
    pub metrics: BTreeMap<Metric, f64>,
}

/// A count of rows, with their sums of `p_correct` and of correct answers.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct OutcomeBin {
    pub rows: f64,
    pub predicted: f64,
    #[serde(rename = "right")]
    pub correct: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Confusion {
    pub concept: String,
    pub picked: String,
    /// How often that option was shown for the concept.
    pub shown: usize,
    /// How often it was picked.
    pub times: usize,
    /// How often the run expected it to be picked, if it scores options.
    pub expected: Option<f64>,
}

impl Diagnostics {
    /// `name` maps a concept's id to its display name.
    pub fn new(
        split: &Split,
        predictions: &[Prediction],
        rows: &[usize],
        strata: &Strata,
        name: &dyn Fn(u32) -> String,
    ) -> Self {
        let mut diagnostics = Self {
            slices: (0..strata.dimensions.len())
                .map(|index| unscored_slice(split, rows, strata, index))
                .collect(),
            calibration: vec![OutcomeBin::default(); CALIBRATION_BINS],
            precision: vec![0.0; RECALL_STEPS],
            learning: vec![OutcomeBin::default(); LEARNING_CURVE_POINTS],
            confusions: confusions(split, predictions, rows, name),
        };
        for prediction in predictions {
            let scored = |&row: &usize| (row, ScoredRow::new(split, prediction, 0, row));
            let mut sorted: Vec<(usize, ScoredRow)> = rows.iter().map(scored).collect();
            sorted.sort_unstable_by_key(|(_, row)| row.p_correct.abs().to_bits());
            diagnostics.add(&sorted, strata, 1.0 / predictions.len() as f64);
        }
        diagnostics.slices.iter_mut().for_each(|slice| slice.groups.retain(|group| group.rows > 0));
        diagnostics.slices.retain(|slice| slice.groups.len() > 1);
        diagnostics
    }

    /// Adds one prediction's rows, sorted by `p_correct`, to the weighted means.
    fn add(&mut self, sorted: &[(usize, ScoredRow)], strata: &Strata, weight: f64) {
        let sizes = Vec::from_iter(self.slices.iter().map(|slice| slice.groups.len()));
        let mut scores = vec![RunningScores::default(); sizes.iter().sum()];
        let mut groups = vec![0; BLOCK_ROWS * sizes.len()];
        for block in sorted.chunks(BLOCK_ROWS) {
            let mut first = 0;
            for (dimension, size) in sizes.iter().enumerate() {
                let membership = strata.groups(dimension);
                for (groups, (row, _)) in groups.chunks_exact_mut(sizes.len()).zip(block) {
                    groups[dimension] = first + usize::from(membership[*row]);
                }
                first += size;
            }
            for (groups, (_, scored)) in groups.chunks_exact(sizes.len()).zip(block) {
                RunningScores::add_to(&mut scores, groups.iter().copied(), scored);
            }
        }
        for (group, scores) in
            self.slices.iter_mut().flat_map(|slice| &mut slice.groups).zip(scores)
        {
            for (metric, value) in scores.finish() {
                *group.metrics.entry(metric).or_default() += weight * value;
            }
        }
        for &(row, ScoredRow { p_correct, correct, .. }) in sorted {
            let bin = &mut self.calibration[calibration_bin(p_correct)];
            for bin in [Some(bin), self.learning.get_mut(usize::from(strata.prior_attempts[row]))]
                .into_iter()
                .flatten()
            {
                bin.rows += weight;
                bin.predicted += weight * p_correct;
                bin.correct += weight * f64::from(correct);
            }
        }
        let count_incorrect =
            |rows: &[(usize, ScoredRow)]| rows.iter().filter(|row| !row.1.correct).count();
        let (positives, mut predicted_positives, mut true_positives, mut recall_step) =
            (count_incorrect(sorted).max(1), 0, 0, 0);
        for tie in sorted.chunk_by(|a, b| a.1.p_correct == b.1.p_correct) {
            (predicted_positives, true_positives) =
                (predicted_positives + tie.len(), true_positives + count_incorrect(tie));
            let from =
                std::mem::replace(&mut recall_step, true_positives * RECALL_STEPS / positives);
            let precision = true_positives as f64 / predicted_positives as f64;
            self.precision[from..recall_step]
                .iter_mut()
                .for_each(|mean| *mean += weight * precision);
        }
    }
}

/// A slice with its groups' sizes, and no scores yet.
fn unscored_slice(split: &Split, rows: &[usize], strata: &Strata, dimension: usize) -> Slice {
    let (labels, membership) = (&strata.dimensions[dimension], strata.groups(dimension));
    let group = |name: &String| SliceGroup {
        name: name.clone(),
        rows: 0,
        correct_rate: 0.0,
        metrics: BTreeMap::new(),
    };
    let mut groups: Vec<SliceGroup> = labels.groups.iter().map(group).collect();
    let correct = &*split.columns.correct;
    for &row in rows {
        let group = &mut groups[usize::from(membership[row])];
        group.rows += 1;
        group.correct_rate += f64::from(correct[row]);
    }
    groups.iter_mut().for_each(|group| group.correct_rate /= group.rows.max(1) as f64);
    Slice { name: labels.name.clone(), groups }
}

fn confusions(
    split: &Split,
    predictions: &[Prediction],
    rows: &[usize],
    name: &dyn Fn(u32) -> String,
) -> Vec<Confusion> {
    if !split.layout.options_are_concepts {
        return Vec::new();
    }
    let mut counts: FxHashMap<(u32, u32), usize> = FxHashMap::default();
    for &row in rows.iter().filter(|&&row| !split.answer(row).correct) {
        let question = split.question(row);
        let picked = split.answer(row).pick.map(|pick| question.options[pick]);
        if let Some(picked) = picked.filter(|&picked| Some(picked) != split.known.nota) {
            *counts.entry((question.concept.0, picked.0)).or_default() += 1;
        }
    }
    let mut pairs = Vec::from_iter(counts);
    pairs.sort_by_key(|&(pair, times)| (std::cmp::Reverse(times), pair));
    let concepts = &*split.columns.concept;
    let describe = |((concept, picked), times): ((u32, u32), usize)| {
        let locate = |&row: &usize| {
            let question = split.question(row);
            question
                .distractors()
                .find(|(_, option)| option.0 == picked)
                .map(|(index, _)| (row, index))
        };
        let concept_rows = rows.iter().filter(|&&row| concepts[row] == concept);
        let shown: Vec<(usize, usize)> = concept_rows.filter_map(locate).collect();
        let probabilities = predictions.iter().flat_map(|prediction| {
            shown
                .iter()
                .map(|&(row, index)| Some(f64::from(prediction.options(split, row)?[index])))
        });
        let expected =
            probabilities.sum::<Option<f64>>().map(|total| total / predictions.len() as f64);
        Confusion {
            concept: name(concept),
            picked: name(picked),
            shown: shown.len(),
            times,
            expected,
        }
    };
    pairs.into_iter().take(MAX_CONFUSIONS).map(describe).collect()
}
