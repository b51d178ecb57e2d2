//! Successive halving (Li et al., 2020): <https://arxiv.org/abs/1810.05934>

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::Count;

/// Stops a network's weak trials early.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Halving {
    /// The epochs after which trials are first compared.
    pub min_epochs: Count,
    /// The reduction factor: one trial in this many continues, for this many times the epochs.
    pub factor: Count,
}

impl Default for Halving {
    fn default() -> Self {
        Self { min_epochs: Count(1), factor: Count(3) }
    }
}

impl Halving {
    /// The rungs of a trial that trains for `epochs`: the epochs at which it may be pruned.
    pub fn rungs(self, epochs: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(self.min_epochs.0), move |rung| rung.checked_mul(self.factor.0))
            .take_while(move |&rung| rung < epochs)
    }

    /// Whether a trial is in the top `1 / factor` of itself and `others`. It loses ties.
    pub fn should_promote(self, objective: f64, others: &[f64]) -> bool {
        let quota = ((others.len() + 1) / self.factor.0).max(1);
        others.iter().filter(|&&other| other >= objective).count() < quota
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_third_is_promoted_for_three_times_the_epochs() {
        let halving = Halving::default();
        assert!(halving.rungs(27).eq([1, 3, 9]));
        assert!(halving.should_promote(0.0, &[]));
        assert!(!halving.should_promote(0.5, &[0.6, 0.1, 0.1, 0.1]));
        assert!(halving.should_promote(0.5, &[0.6, 0.1, 0.1, 0.1, 0.1]));
    }
}
