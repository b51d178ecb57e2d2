//! The metrics of a slice, from one pass over its rows and without influences.

use super::loss::log_loss;
use super::registry::Metric;
use super::row::ScoredRow;

pub const SLICE_METRICS: [Metric; 4] =
    [Metric::Auc, Metric::LogLoss, Metric::ErrorAp, Metric::McAccuracy];

/// Rows must be added in ascending order of `p_correct`.
#[derive(Clone, Default)]
pub struct RunningScores {
    /// The last `p_correct`, and how many incorrect and correct answers have it.
    threshold: f64,
    tied: [f64; 2],
    /// The incorrect and correct answers with a lower `p_correct`.
    below: [f64; 2],
    ordered_pairs: f64,
    precisions: f64,
    losses: f64,
    picks: f64,
    top_picks: f64,
}

impl RunningScores {
    /// Adds a row to each of these groups.
    pub fn add_to(all: &mut [Self], groups: impl Iterator<Item = usize>, row: &ScoredRow) {
        let loss = log_loss(1.0 - row.residual().abs());
        for group in groups {
            let scores = &mut all[group];
            if row.p_correct != scores.threshold {
                scores.end_tie();
                scores.threshold = row.p_correct;
            }
            scores.tied[0] += f64::from(!row.correct);
            scores.tied[1] += f64::from(row.correct);
            scores.losses += loss;
            scores.picks += f64::from(row.pick.is_some());
            scores.top_picks += f64::from(row.pick.is_some_and(|pick| pick.is_top));
        }
    }

    fn end_tie(&mut self) {
        let [incorrect, correct] = std::mem::take(&mut self.tied);
        self.ordered_pairs += correct * (self.below[0] + incorrect / 2.0);
        self.below = [self.below[0] + incorrect, self.below[1] + correct];
        self.precisions += incorrect * self.below[0] / (self.below[0] + self.below[1]).max(1.0);
    }

    /// The metrics that are defined on the rows.
    pub fn finish(mut self) -> impl Iterator<Item = (Metric, f64)> {
        self.end_tie();
        let [incorrect, correct] = self.below;
        let auc = self.ordered_pairs / (incorrect * correct);
        let log_loss = self.losses / (incorrect + correct);
        let (error_ap, mc_accuracy) = (self.precisions / incorrect, self.top_picks / self.picks);
        let values = SLICE_METRICS.into_iter().zip([auc, log_loss, error_ap, mc_accuracy]);
        values.filter(|(_, value)| !value.is_nan())
    }
}
