//! Features that need both the `user` and `species` contexts: the learner's outcomes relative to
//! the accuracy of the training learners on the same questions.

use rustc_hash::FxHashMap;

use super::matrix::FeatureGroup::Both;
use super::outcomes::{MovingAverages, logit};
use super::sink::{Sink, put};
use super::target_stats::ExpectedAccuracy;
use crate::dataset::{Answer, ConceptId, Question};

/// A Rasch ability: an offset to a baseline logit. It has a normal prior, and is updated by one
/// Newton step per answer.
#[derive(Clone, Copy, Default)]
struct AbilityEstimate {
    logit: f32,
    information: f32,
}

impl AbilityEstimate {
    const PRIOR_PRECISION: f32 = 2.0;

    fn observe(&mut self, baseline: f32, correct: bool) {
        let expected = 1.0 / (1.0 + (-baseline - self.logit).exp());
        self.information += expected * (1.0 - expected);
        self.logit += (f32::from(correct) - expected) / (Self::PRIOR_PRECISION + self.information);
    }
}

#[derive(Default)]
pub struct Residuals {
    ability: AbilityEstimate,
    first_attempt: AbilityEstimate,
    concepts: FxHashMap<ConceptId, AbilityEstimate>,
    /// Averages of the residual: the outcome minus the expected accuracy.
    trend: MovingAverages,
}

impl Residuals {
    pub fn emit(&self, question: &Question, expected: &ExpectedAccuracy, sink: &mut impl Sink) {
        let on_concept = self.concepts.get(&question.concept).map_or(0.0, |ability| ability.logit);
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

    pub fn observe(&mut self, question: &Question, expected: &ExpectedAccuracy, answer: Answer) {
        if !self.concepts.contains_key(&question.concept) {
            self.first_attempt.observe(logit(expected.at_attempt), answer.correct);
        }
        let baseline = logit(expected.question);
        let concept = self.concepts.entry(question.concept).or_default();
        concept.observe(baseline + self.ability.logit, answer.correct);
        self.ability.observe(baseline, answer.correct);
        self.trend.observe(f32::from(answer.correct) - expected.after_pattern);
    }
}
