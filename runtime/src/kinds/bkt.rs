//! Bayesian Knowledge Tracing: the belief that a learner knows each concept.

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::classical::ByConcept;
use super::online::{Forecast, Input, OnlineModel};
use crate::question::{Answer, ConceptId};

/// The arrays are indexed by the state: 0 for unknown, 1 for known.
#[derive(Clone, Copy, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct BktParameters {
    /// P(known at the first attempt).
    pub p_init: f64,
    /// P(correct): the guess rate, and 1 - the slip rate.
    pub p_correct: [f64; 2],
    /// P(known at the next attempt): the learning rate, and 1 - the forgetting rate.
    pub p_known_next: [f64; 2],
}

pub fn marginalise(known: f64, by_state: [f64; 2]) -> f64 {
    (1.0 - known) * by_state[0] + known * by_state[1]
}

impl BktParameters {
    /// The probability that the concept was known, given the answer.
    pub fn posterior(&self, known: f64, correct: bool) -> f64 {
        let likelihood =
            self.p_correct.map(|p_correct| if correct { p_correct } else { 1.0 - p_correct });
        known * likelihood[1] / marginalise(known, likelihood)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Bkt(pub ByConcept<BktParameters>);

impl OnlineModel for Bkt {
    type State = FxHashMap<ConceptId, f64>;

    fn start(&self) -> Self::State {
        FxHashMap::default()
    }

    fn predict(&self, beliefs: &Self::State, input: &Input) -> Forecast {
        Forecast::binary(input.question.mean_over_members(|member| {
            let concept = self.0.get(member);
            marginalise(*beliefs.get(&member).unwrap_or(&concept.p_init), concept.p_correct)
        }))
    }

    fn observe(&self, beliefs: &mut Self::State, input: &Input, answer: Answer) {
        for &member in input.question.members {
            let concept = self.0.get(member);
            let known = beliefs.entry(member).or_insert(concept.p_init);
            *known = marginalise(concept.posterior(*known, answer.correct), concept.p_known_next);
        }
    }
}
