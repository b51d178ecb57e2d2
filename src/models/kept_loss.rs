//! Checks that a saved model is the one that was trained.

use anyhow::{Result, ensure};

/// Batches of other shapes round differently, above all on a GPU or in 16 bits.
const TOLERANCE: f64 = 1e-3;

/// The mean validation loss of the epoch or tree that training kept.
pub struct KeptLoss {
    pub loss: f64,
    /// The validation rows that it is the mean of.
    pub rows: Vec<usize>,
}

/// The bounds of a mean loss. A probability near 0 or 1 has lost too many digits to give it exactly.
pub struct LossRange {
    low: f64,
    high: f64,
}

impl LossRange {
    pub fn exactly(loss: f64) -> Self {
        Self { low: loss, high: loss }
    }

    /// The mean log loss, from the probability that each row gave to what happened.
    pub fn of(likelihoods: impl ExactSizeIterator<Item = f32>) -> Self {
        let (rows, rounding) = (likelihoods.len() as f64, f64::from(f32::EPSILON));
        likelihoods.map(f64::from).fold(Self::exactly(0.0), |sum, likelihood| Self {
            low: sum.low - (likelihood + rounding).ln() / rows,
            high: sum.high - (likelihood - rounding).max(0.0).ln() / rows,
        })
    }
}

impl KeptLoss {
    pub fn require_reproduced(&self, LossRange { low, high }: LossRange) -> Result<()> {
        let (kept, margin) = (self.loss, TOLERANCE * self.loss.max(1.0));
        ensure!(
            (low - margin..=high + margin).contains(&kept),
            "the saved model is not the one that was trained: its validation loss is {low:.4}, and \
             was {kept:.4} in training. Look for state that is not saved with the weights, such as \
             a value that training changes or one drawn without cb's seed; in a PyTorch module, \
             keep it with `register_buffer`"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loss_is_reproduced_up_to_the_rounding_of_probabilities() {
        let check = |loss: f64, likelihoods: [f32; 2]| {
            let kept = KeptLoss { loss, rows: vec![0, 1] };
            kept.require_reproduced(LossRange::of(likelihoods.into_iter())).is_ok()
        };
        assert!(check(2_f64.ln(), [0.5, 0.5]));
        assert!(!check(0.69, [0.5, 0.5]) && !check(0.70, [0.5, 0.5]));
        // A logit of 40 gives a probability of exactly 1.
        assert!(check(20.0, [1.0, 0.0]) && !check(0.69, [1.0, 0.0]));
    }
}
