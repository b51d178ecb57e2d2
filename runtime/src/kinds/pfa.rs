//! Performance Factors Analysis: a learner's successes and failures on each concept.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::classical::{ByConcept, sigmoid};
use super::online::{Forecast, Input, OnlineModel};
use crate::features::OutcomeCounts;
use crate::question::{Answer, ConceptId};

/// The concept's easiness, and the weights of an earlier success and failure.
pub type PfaWeights = [f64; 3];

pub fn factors(past: OutcomeCounts, log_counts: bool) -> [f64; 3] {
    let scale = |count: u32| if log_counts { f64::from(count).ln_1p() } else { count.into() };
    [1.0, scale(past.hits), scale(past.misses())]
}

pub fn logit(weights: &PfaWeights, factors: [f64; 3]) -> f64 {
    weights.iter().zip(factors).map(|(weight, factor)| weight * factor).sum()
}

#[derive(Serialize, Deserialize)]
pub struct Pfa {
    pub weights: ByConcept<PfaWeights>,
    pub log_counts: bool,
}

impl OnlineModel for Pfa {
    type State = FxHashMap<ConceptId, OutcomeCounts>;

    fn start(&self) -> Self::State {
        FxHashMap::default()
    }

    fn predict(&self, counts: &Self::State, input: &Input) -> Forecast {
        Forecast::binary(sigmoid(input.question.mean_over_members(|member| {
            let past = counts.get(&member).copied().unwrap_or_default();
            logit(self.weights.get(member), factors(past, self.log_counts))
        })))
    }

    fn observe(&self, counts: &mut Self::State, input: &Input, answer: Answer) {
        for &member in input.question.members {
            counts.entry(member).or_default().observe(answer.correct);
        }
    }
}
