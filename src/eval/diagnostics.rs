//! A run's diagnostics: scores by slice, calibration, learning curves and confusions.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::metric::{CALIBRATION_BINS, ScoredRow, calibration_bin};
use super::slices::{Slice, SliceScorer};
use super::strata::Strata;
use crate::dataset::{Prediction, Split};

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
            slices: Vec::new(),
            calibration: vec![OutcomeBin::default(); CALIBRATION_BINS],
            precision: vec![0.0; RECALL_STEPS],
            learning: vec![OutcomeBin::default(); LEARNING_CURVE_POINTS],
            confusions: confusions(split, predictions, rows, name),
        };
        let weight = 1.0 / predictions.len() as f64;
        let mut slices = SliceScorer::new(split, rows, strata);
        for prediction in predictions {
            let mut scored = Vec::with_capacity(rows.len());
            for (learner, (_, rows)) in split.by_learner(rows).enumerate() {
                scored.extend(
                    rows.iter().map(|&row| (row, ScoredRow::new(split, prediction, learner, row))),
                );
            }
            diagnostics.add_to_bins(&scored, strata, weight);
            scored.sort_unstable_by_key(|(_, row)| row.p_correct.abs().to_bits());
            slices.add(&scored);
            diagnostics.add_to_precision(&scored, weight);
        }
        Self { slices: slices.finish(), ..diagnostics }
    }

    fn add_to_bins(&mut self, rows: &[(usize, ScoredRow)], strata: &Strata, weight: f64) {
        for &(row, ScoredRow { p_correct, correct, .. }) in rows {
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
    }

    /// `sorted` is in ascending order of `p_correct`.
    fn add_to_precision(&mut self, sorted: &[(usize, ScoredRow)], weight: f64) {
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

fn confusions(
    split: &Split,
    predictions: &[Prediction],
    rows: &[usize],
    name: &dyn Fn(u32) -> String,
) -> Vec<Confusion> {
    if !split.layout.options_are_concepts {
        return Vec::new();
    }
    let concepts = &*split.columns.concept;
    let mut counts: FxHashMap<(u32, u32), usize> = FxHashMap::default();
    for &row in rows.iter().filter(|&&row| !split.answer(row).correct) {
        let picked = split.answer(row).pick.map(|pick| split.options(row)[pick]);
        if let Some(picked) = picked.filter(|&picked| Some(picked) != split.known.nota) {
            *counts.entry((concepts[row], picked.0)).or_default() += 1;
        }
    }
    let mut pairs = Vec::from_iter(counts);
    pairs.sort_by_key(|&(pair, times)| (std::cmp::Reverse(times), pair));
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
