//! The metrics, pooled over rows.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::estimate::Estimate;
use super::ranking;
use crate::dataset::{ABSENT, Answer, Prediction, Split};

const CLIP: f64 = 1e-7;
pub(super) const BINS: usize = 15;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    /// The likeliest option (the first, in a tie) is the learner's pick.
    McAccuracy,
    /// The same, on the rows that the learner got wrong.
    McIncorrectAccuracy,
    /// On those rows, the likeliest of the wrong options is the learner's pick.
    McDistractorAccuracy,
    /// The mean of the recalls for right and for wrong answers.
    MacroAccuracy,
    /// Average precision with wrong answers as the positive class.
    ErrorAp,
    /// The area under the ROC curve.
    Auc,
    /// A row counts as predicted correct at `p_correct >= 0.5`.
    Accuracy,
    /// The mean squared error of `p_correct`.
    Brier,
    /// The cross-entropy of right and wrong, in nats.
    LogLoss,
    /// The cross-entropy of the pick, in nats.
    McLogLoss,
    /// Calibration error over 15 equal-width bins.
    Ece,
    /// For a species classifier: the true species is its likeliest.
    Top1Accuracy,
    /// For a species classifier: the true species is among its five likeliest.
    Top5Accuracy,
    /// For a species classifier: the right option is its likeliest of those shown.
    OptionAccuracy,
}

impl Metric {
    pub const RECOGNITION: [Self; 3] =
        [Self::Top1Accuracy, Self::Top5Accuracy, Self::OptionAccuracy];
    pub const ALL: [Self; 14] = [
        Self::McAccuracy,
        Self::McIncorrectAccuracy,
        Self::McDistractorAccuracy,
        Self::MacroAccuracy,
        Self::ErrorAp,
        Self::Auc,
        Self::Accuracy,
        Self::Brier,
        Self::LogLoss,
        Self::McLogLoss,
        Self::Ece,
        Self::Top1Accuracy,
        Self::Top5Accuracy,
        Self::OptionAccuracy,
    ];

    /// The name in configs and results.
    pub fn name(self) -> &'static str {
        match self {
            Self::McAccuracy => "mc_accuracy",
            Self::McIncorrectAccuracy => "mc_incorrect_accuracy",
            Self::McDistractorAccuracy => "mc_distractor_accuracy",
            Self::MacroAccuracy => "macro_accuracy",
            Self::ErrorAp => "error_ap",
            Self::Auc => "auc",
            Self::Accuracy => "accuracy",
            Self::Brier => "brier",
            Self::LogLoss => "log_loss",
            Self::McLogLoss => "mc_log_loss",
            Self::Ece => "ece",
            Self::Top1Accuracy => "top1_accuracy",
            Self::Top5Accuracy => "top5_accuracy",
            Self::OptionAccuracy => "option_accuracy",
        }
    }

    /// The value on a scale where more is better.
    pub fn objective(self, value: f64) -> f64 {
        let is_loss = matches!(self, Self::Brier | Self::LogLoss | Self::McLogLoss | Self::Ece);
        if is_loss { -value } else { value }
    }

    pub fn upper_bound(self) -> f64 {
        if matches!(self, Self::LogLoss | Self::McLogLoss) { -CLIP.ln() } else { 1.0 }
    }

    /// `None` where the metric is undefined. `rows` are sorted by `p_correct`.
    pub(super) fn estimate(self, rows: &[Outcome], learners: usize) -> Option<Estimate> {
        let mean = |value: &dyn Fn(&Outcome) -> Option<f64>| {
            Estimate::mean(learners, rows.iter().filter_map(|row| Some((row.learner, value(row)?))))
        };
        let agrees = |row: &Outcome| f64::from((row.p_correct >= 0.5) == row.correct);
        let error = |row: &Outcome| row.p_correct - f64::from(row.correct);
        let surprise = |p: f64| -p.clamp(CLIP, 1.0 - CLIP).ln();
        match self {
            Self::McAccuracy => mean(&|row| Some(row.choice?.is_likeliest.into())),
            Self::McIncorrectAccuracy => {
                mean(&|row| Some(row.choice.filter(|_| !row.correct)?.is_likeliest.into()))
            }
            Self::McDistractorAccuracy => {
                mean(&|row| Some(row.choice.filter(|_| !row.correct)?.leads_the_wrong.into()))
            }
            Self::MacroAccuracy => {
                let recall = |class| mean(&|row| (row.correct == class).then(|| agrees(row)));
                Some(Estimate::average(&[recall(true)?, recall(false)?]))
            }
            Self::ErrorAp => ranking::error_ap(rows, learners),
            Self::Auc => ranking::auc(rows, learners),
            Self::Accuracy => mean(&|row| Some(agrees(row))),
            Self::Brier => mean(&|row| Some(error(row).powi(2))),
            Self::LogLoss => mean(&|row| Some(surprise(1.0 - error(row).abs()))),
            Self::McLogLoss => mean(&|row| Some(surprise(row.choice?.probability))),
            Self::Top1Accuracy | Self::Top5Accuracy | Self::OptionAccuracy => None,
            Self::Ece => {
                let bin = |row: &Outcome| ((row.p_correct * BINS as f64) as usize).min(BINS - 1);
                let mut gaps = [0.0; BINS];
                rows.iter().for_each(|row| gaps[bin(row)] += error(row));
                mean(&|row| Some(error(row) * f64::signum(gaps[bin(row)])))
            }
        }
    }
}

/// One scored row.
#[derive(Clone, Copy)]
pub(super) struct Outcome {
    pub learner: usize,
    pub p_correct: f64,
    pub correct: bool,
    pub choice: Option<Choice>,
}

impl Outcome {
    pub fn of(split: &Split, prediction: &Prediction, learner: usize, row: usize) -> Self {
        let Answer { correct, pick, .. } = split.answer(row);
        let choice = pick.and_then(|pick| Choice::of(split, prediction, row, pick));
        Self { learner, p_correct: prediction.p_correct[row].into(), correct, choice }
    }
}

/// What the model said of one option.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    probability: f64,
    is_likeliest: bool,
    /// Whether it would be, were the right option not there.
    leads_the_wrong: bool,
}

impl Choice {
    fn of(split: &Split, prediction: &Prediction, row: usize, pick: usize) -> Option<Self> {
        Some(Self::new(prediction.options(split, row)?, pick, split.columns.key[row].into()))
    }

    fn new(probabilities: &[f32], pick: usize, key: usize) -> Self {
        let own = probabilities[pick];
        let beats = |other: usize| {
            probabilities[other] < own || (probabilities[other] == own && pick <= other)
        };
        let leads_the_wrong = (0..probabilities.len()).all(|other| other == key || beats(other));
        Self {
            probability: own.into(),
            is_likeliest: leads_the_wrong && beats(key),
            leads_the_wrong,
        }
    }
}

/// Every metric that is defined on the given rows, which are in order.
pub fn score(split: &Split, prediction: &Prediction, rows: &[usize]) -> BTreeMap<Metric, Estimate> {
    let by_learner: Vec<_> =
        rows.chunk_by(|&a, &b| split.learner_of(a) == split.learner_of(b)).collect();
    let numbered = || {
        (0..)
            .zip(&by_learner)
            .flat_map(|(learner, rows)| rows.iter().map(move |&row| (learner, row)))
    };

    if !prediction.concept_rank.is_empty() {
        let hits = |row: usize| {
            let rank = prediction.concept_rank[row];
            [
                rank == 0,
                rank < 5,
                Choice::of(split, prediction, row, split.question(row).key)
                    .is_some_and(|key| key.is_likeliest),
            ]
        };
        let estimate = |(index, metric): (usize, Metric)| {
            let with_photo = numbered().filter(|&(_, row)| prediction.concept_rank[row] != ABSENT);
            let values = with_photo.map(|(learner, row)| (learner, hits(row)[index].into()));
            Some((metric, Estimate::mean(by_learner.len(), values)?))
        };
        return Metric::RECOGNITION.into_iter().enumerate().filter_map(estimate).collect();
    }
    let outcome = |(learner, row)| Outcome::of(split, prediction, learner, row);
    estimate_all(numbered().map(outcome).collect(), by_learner.len())
}

fn estimate_all(mut outcomes: Vec<Outcome>, learners: usize) -> BTreeMap<Metric, Estimate> {
    outcomes.sort_by(|a, b| a.p_correct.total_cmp(&b.p_correct));
    let estimate = |metric: Metric| Some((metric, metric.estimate(&outcomes, learners)?));
    Metric::ALL.into_iter().filter_map(estimate).collect()
}

#[cfg(test)]
mod tests;
