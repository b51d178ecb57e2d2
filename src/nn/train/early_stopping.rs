//! Early stopping on the validation loss.

use serde::{Deserialize, Serialize};

/// The epoch whose weights were saved.
#[must_use = "the saved model is checked against it"]
pub struct KeptEpoch<T> {
    /// From 1.
    pub epoch: usize,
    /// Its mean validation loss.
    pub loss: f64,
    /// The rows or windows that were validated on.
    pub items: Vec<T>,
}

pub struct StoppingDecision {
    /// The loss is the lowest so far.
    pub is_best: bool,
    pub stop: bool,
}

#[derive(Serialize, Deserialize)]
pub struct EarlyStopping {
    patience: usize,
    min_delta: f64,
    best: f64,
    /// The last loss that counted as progress, and the number of updates since.
    to_beat: f64,
    waited: usize,
}

impl EarlyStopping {
    /// Stops after `patience` updates that together gain less than `min_delta`.
    pub fn new(patience: usize, min_delta: f64) -> Self {
        Self { patience, min_delta, best: f64::MAX, to_beat: f64::MAX, waited: 0 }
    }

    /// Records the validation loss of the latest epoch or tree.
    pub fn update(&mut self, loss: f64) -> StoppingDecision {
        let is_best = loss < self.best;
        self.best = self.best.min(loss);
        self.waited += 1;
        if loss < self.to_beat - self.min_delta {
            (self.to_beat, self.waited) = (loss, 0);
        }
        StoppingDecision { is_best, stop: self.waited >= self.patience }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decisions<const N: usize>(min_delta: f64, losses: [f64; N]) -> [&'static str; N] {
        let mut stopping = EarlyStopping::new(2, min_delta);
        losses.map(|loss| match stopping.update(loss) {
            StoppingDecision { is_best: true, stop: true } => "keep and stop",
            StoppingDecision { is_best: true, .. } => "keep",
            StoppingDecision { stop: true, .. } => "stop",
            _ => "",
        })
    }

    #[test]
    fn patience_counts_from_the_best_epoch() {
        assert_eq!(decisions(0.0, [0.5, 0.6, 0.4, 0.4, 0.45]), ["keep", "", "keep", "", "stop"]);
    }

    #[test]
    fn small_gains_are_kept_and_count_as_progress_only_together() {
        let expected = ["keep", "keep", "keep", "keep", "keep and stop"];
        assert_eq!(decisions(0.1, [0.5, 0.44, 0.38, 0.36, 0.35]), expected);
    }
}
