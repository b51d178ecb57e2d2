//! Proper scoring rules: squared error and cross-entropy.

use super::descriptor::{Computation, Direction, MetricDescriptor};
use super::row::{ScoredRow, mean};
use crate::eval::estimate::Estimate;

/// Probabilities are clipped to this distance from 0 and 1.
const EPSILON: f64 = 1e-7;
/// `-EPSILON.ln()`, which cannot be computed in a constant.
const MAX_LOG_LOSS: f64 = 16.118_095_650_958_32;

pub const BRIER: MetricDescriptor = MetricDescriptor {
    name: "brier",
    heading: "Brier",
    description: "The mean squared error of the predicted probability of a correct answer.",
    direction: Direction::LowerIsBetter,
    range: 0.0..=1.0,
    computation: Computation::Answers(mean_squared_error),
};

pub const RMSE: MetricDescriptor = MetricDescriptor {
    name: "rmse",
    heading: "RMSE",
    description: "The root mean squared error of the predicted probability of a correct answer.",
    direction: Direction::LowerIsBetter,
    range: 0.0..=1.0,
    computation: Computation::Answers(|rows, learners| {
        let Estimate { value, influence } = mean_squared_error(rows, learners)?;
        let value = value.sqrt();
        // The chain rule. Without any error, every influence is 0 already.
        let slope = if value > 0.0 { 0.5 / value } else { 0.0 };
        Some(Estimate { value, influence: influence.iter().map(|each| each * slope).collect() })
    }),
};

pub const LOG_LOSS: MetricDescriptor = MetricDescriptor {
    name: "log_loss",
    heading: "Log loss",
    description: "The binary cross-entropy of correct or incorrect, in nats.",
    direction: Direction::LowerIsBetter,
    range: 0.0..=MAX_LOG_LOSS,
    computation: Computation::Answers(|rows, learners| {
        mean(rows, learners, |row| Some(log_loss(1.0 - row.residual().abs())))
    }),
};

pub const MC_LOG_LOSS: MetricDescriptor = MetricDescriptor {
    name: "mc_log_loss",
    heading: "Choice log loss",
    description: "The cross-entropy of the option that the learner picked, in nats.",
    direction: Direction::LowerIsBetter,
    range: 0.0..=MAX_LOG_LOSS,
    computation: Computation::Answers(|rows, learners| {
        mean(rows, learners, |row| Some(log_loss(row.pick?.probability.into())))
    }),
};

fn mean_squared_error(rows: &[ScoredRow], learners: usize) -> Option<Estimate> {
    mean(rows, learners, |row| Some(row.residual().powi(2)))
}

pub(super) fn log_loss(probability: f64) -> f64 {
    -probability.clamp(EPSILON, 1.0 - EPSILON).ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_maximum_log_loss_is_that_of_probability_zero() {
        assert_eq!(log_loss(0.0), MAX_LOG_LOSS);
    }
}
