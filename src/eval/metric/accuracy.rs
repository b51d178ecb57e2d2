//! Accuracies of the predicted outcome and of the predicted option.

use super::descriptor::{Computation, Direction, MetricDescriptor};
use super::row::{ScoredRow, mean};
use crate::eval::estimate::Estimate;

pub const ACCURACY: MetricDescriptor = MetricDescriptor {
    name: "accuracy",
    heading: "Accuracy",
    description: "Accuracy of predicting correct or incorrect, at a threshold of 0.5.",
    direction: Direction::HigherIsBetter,
    range: 0.0..=1.0,
    computation: Computation::Answers(|rows, learners| mean(rows, learners, |row| Some(hit(row)))),
};

pub const MACRO_ACCURACY: MetricDescriptor = MetricDescriptor {
    name: "macro_accuracy",
    heading: "Macro accuracy",
    description: "The mean of the recalls for correct and for incorrect answers.",
    direction: Direction::HigherIsBetter,
    range: 0.0..=1.0,
    computation: Computation::Answers(|rows, learners| {
        let recall = |class| mean(rows, learners, |row| (row.correct == class).then(|| hit(row)));
        Some(Estimate::average(&[recall(true)?, recall(false)?]))
    }),
};

pub const MC_ACCURACY: MetricDescriptor = MetricDescriptor {
    name: "mc_accuracy",
    heading: "Choice accuracy",
    description: "How often the most probable option is the one that the learner picked.",
    direction: Direction::HigherIsBetter,
    range: 0.0..=1.0,
    computation: Computation::Answers(|rows, learners| {
        mean(rows, learners, |row| Some(row.pick?.is_top.into()))
    }),
};

pub const MC_INCORRECT_ACCURACY: MetricDescriptor = MetricDescriptor {
    name: "mc_incorrect_accuracy",
    heading: "Accuracy on errors",
    description: "Choice accuracy on incorrect answers only.",
    direction: Direction::HigherIsBetter,
    range: 0.0..=1.0,
    computation: Computation::Answers(|rows, learners| {
        mean(rows, learners, |row| Some(row.pick.filter(|_| !row.correct)?.is_top.into()))
    }),
};

pub const MC_DISTRACTOR_ACCURACY: MetricDescriptor = MetricDescriptor {
    name: "mc_distractor_accuracy",
    heading: "Distractor accuracy",
    description: "On incorrect answers, how often the most probable distractor was picked.",
    direction: Direction::HigherIsBetter,
    range: 0.0..=1.0,
    computation: Computation::Answers(|rows, learners| {
        mean(rows, learners, |row| {
            Some(row.pick.filter(|_| !row.correct)?.is_top_distractor.into())
        })
    }),
};

/// 1 if the thresholded prediction matches the outcome, otherwise 0.
fn hit(row: &ScoredRow) -> f64 {
    f64::from((row.p_correct >= 0.5) == row.correct)
}
