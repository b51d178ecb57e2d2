//! Features that need both the `user` and `species` contexts: the learner's outcomes relative to
//! the accuracy of the training learners on the same questions.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::feature::FeatureGroup::Both;
use super::outcomes::{MovingAverages, logit, sigmoid};
use super::sink::{Sink, put};
use super::target_encoding::ExpectedAccuracy;
use crate::question::{Answer, ConceptId};

/// A Rasch ability: an offset to a baseline logit. It has a normal prior, and is updated by one
/// Newton step per answer.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct AbilityEstimate {
    logit: f32,
    information: f32,
}

impl AbilityEstimate {
    const PRIOR_PRECISION: f32 = 2.0;

    fn observe(&mut self, baseline: f32, correct: bool) {
        let expected = sigmoid(baseline + self.logit);
        self.information += expected * (1.0 - expected);
        self.logit += (f32::from(correct) - expected) / (Self::PRIOR_PRECISION + self.information);
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Residuals {
    ability: AbilityEstimate,
    first_attempt: AbilityEstimate,
    concepts: FxHashMap<ConceptId, AbilityEstimate>,
    /// Averages of the residual: the outcome minus the expected accuracy.
    trend: MovingAverages,
}

impl Residuals {
    pub fn emit(&self, concept: ConceptId, expected: &ExpectedAccuracy, sink: &mut impl Sink) {
        let on_concept = self.concepts.get(&concept).map_or(0.0, |ability| ability.logit);
        let [fast, medium, slow] = self.trend.0;
        put!(sink, Both;
            "others_at_attempt" = logit(expected.at_attempt),
            "others_after_pattern" = logit(expected.after_pattern),
            "ability" = self.ability.logit,
            "ability_at_first_sight" = self.first_attempt.logit,
            "ability_on_concept" = on_concept,
            "rasch_prediction" = logit(expected.question) + self.ability.logit + on_concept,
            "surprise_fast" = fast,
            "surprise_medium" = medium,
            "surprise_slow" = slow,
        );
    }

    /// Updates each member's ability, and the overall estimates once, from the members' mean.
    pub fn observe(&mut self, members: &[(ConceptId, ExpectedAccuracy)], answer: Answer) {
        for (member, expected) in members {
            if !self.concepts.contains_key(member) {
                self.first_attempt.observe(logit(expected.at_attempt), answer.correct);
            }
            let concept = self.concepts.entry(*member).or_default();
            concept.observe(logit(expected.question) + self.ability.logit, answer.correct);
        }
        let mean = |value: fn(&ExpectedAccuracy) -> f32| {
            members.iter().map(|(_, expected)| value(expected)).sum::<f32>() / members.len() as f32
        };
        self.ability.observe(mean(|expected| logit(expected.question)), answer.correct);
        self.trend.observe(f32::from(answer.correct) - mean(|expected| expected.after_pattern));
    }
}
