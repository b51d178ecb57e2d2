//! The per-row inputs of a metric.

use crate::dataset::{ABSENT, Answer, Prediction, Split};
use crate::eval::estimate::Estimate;

/// A learner's answer and the model's prediction for it.
#[derive(Clone, Copy)]
pub struct ScoredRow {
    /// The learner's index among those with a scored row.
    pub learner: u32,
    pub p_correct: f64,
    pub correct: bool,
    /// The option that the learner picked, if the model scores options.
    pub pick: Option<OptionScore>,
}

impl ScoredRow {
    pub fn new(split: &Split, prediction: &Prediction, learner: usize, row: usize) -> Self {
        let Answer { correct, pick, .. } = split.answer(row);
        let pick = pick.and_then(|pick| OptionScore::at_row(split, prediction, row, pick));
        Self { learner: learner as u32, p_correct: prediction.p_correct[row].into(), correct, pick }
    }

    /// The predicted probability minus the outcome.
    pub fn residual(&self) -> f64 {
        self.p_correct - f64::from(self.correct)
    }
}

/// The mean of `value` over the rows for which it is `Some`.
pub fn mean(
    rows: &[ScoredRow],
    learners: usize,
    value: impl Fn(&ScoredRow) -> Option<f64>,
) -> Option<Estimate> {
    Estimate::mean(
        learners,
        rows.iter().filter_map(|row| Some((row.learner as usize, value(row)?))),
    )
}

/// How the model rated one option of a multiple-choice question. The first option wins a tie.
#[derive(Clone, Copy)]
pub struct OptionScore {
    pub probability: f32,
    /// Whether it is the most probable option.
    pub is_top: bool,
    /// Whether it is the most probable when the correct option is ignored.
    pub is_top_distractor: bool,
}

impl OptionScore {
    /// `key` is the index of the correct option.
    pub fn new(probabilities: &[f32], option: usize, key: usize) -> Self {
        let probability = probabilities[option];
        // Without short circuits, whose branches the processor cannot predict.
        let beats = |other: usize| {
            (probabilities[other] < probability)
                | ((probabilities[other] == probability) & (option <= other))
        };
        let is_top_distractor =
            (0..probabilities.len()).fold(true, |all, other| all & ((other == key) | beats(other)));
        Self { probability, is_top: is_top_distractor && beats(key), is_top_distractor }
    }

    fn at_row(split: &Split, prediction: &Prediction, row: usize, option: usize) -> Option<Self> {
        Some(Self::new(prediction.options(split, row)?, option, split.columns.key[row].into()))
    }
}

/// An image classifier's prediction for one row.
pub struct ClassifiedRow {
    /// The rank of the true concept among all concepts, from 0.
    pub concept_rank: usize,
    /// The correct option, if the question has options.
    pub key: Option<OptionScore>,
}

impl ClassifiedRow {
    /// `None` for a row without image features.
    pub fn new(split: &Split, prediction: &Prediction, row: usize) -> Option<Self> {
        let rank = prediction.concept_rank[row];
        (rank != ABSENT).then(|| Self {
            concept_rank: rank as usize,
            key: OptionScore::at_row(split, prediction, row, split.question(row).key),
        })
    }
}
