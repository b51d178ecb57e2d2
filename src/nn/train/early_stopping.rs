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

#[derive(Debug, PartialEq, Eq)]
pub enum StoppingDecision {
    /// The loss is the lowest so far.
    Best,
    Continue,
    Stop,
}

#[derive(Serialize, Deserialize)]
pub struct EarlyStopping {
    patience: usize,
    best: f64,
    /// The number of updates since the best one.
    waited: usize,
}

impl EarlyStopping {
    pub fn new(patience: usize) -> Self {
        Self { patience, best: f64::MAX, waited: 0 }
    }

    /// Records the validation loss of the latest epoch or tree.
    pub fn update(&mut self, loss: f64) -> StoppingDecision {
        if loss < self.best {
            (self.best, self.waited) = (loss, 0);
            return StoppingDecision::Best;
        }
        self.waited += 1;
        if self.waited < self.patience {
            StoppingDecision::Continue
        } else {
            StoppingDecision::Stop
        }
    }
}

#[cfg(test)]
mod tests {
    use super::StoppingDecision::*;
    use super::*;

    #[test]
    fn patience_counts_from_the_best_epoch() {
        let mut stopping = EarlyStopping::new(2);
        let decisions = [0.5, 0.6, 0.4, 0.4, 0.45].map(|loss| stopping.update(loss));
        assert_eq!(decisions, [Best, Continue, Best, Continue, Stop]);
    }
}
