//! Expected calibration error.

use super::descriptor::{Computation, Direction, MetricDescriptor};
use super::row::{ScoredRow, mean};
use crate::eval::estimate::Estimate;

pub const CALIBRATION_BINS: usize = 15;

pub const ECE: MetricDescriptor = MetricDescriptor {
    name: "ece",
    heading: "ECE",
    description: "Expected calibration error over 15 equal-width bins.",
    direction: Direction::LowerIsBetter,
    range: 0.0..=1.0,
    computation: Computation::Answers(ece),
};

/// The index of the bin that holds a probability.
pub fn calibration_bin(p_correct: f64) -> usize {
    ((p_correct * CALIBRATION_BINS as f64) as usize).min(CALIBRATION_BINS - 1)
}

/// Computed as a mean over rows, each residual multiplied by the sign of its bin's total.
fn ece(rows: &[ScoredRow], learners: usize) -> Option<Estimate> {
    let mut totals = [0.0; CALIBRATION_BINS];
    for row in rows {
        totals[calibration_bin(row.p_correct)] += row.residual();
    }
    let sign = |row: &ScoredRow| f64::signum(totals[calibration_bin(row.p_correct)]);
    mean(rows, learners, |row| Some(row.residual() * sign(row)))
}
