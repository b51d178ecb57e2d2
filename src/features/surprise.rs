//! U with S: the learner's answers against what others did in their place.

use rustc_hash::FxHashMap;

use super::FeatureGroup::Both;
use super::tally::{Trend, logit};
use super::target_stats::Expectation;
use super::{Sink, put};
use crate::dataset::{Answer, ConceptId, Question};

/// A logit that is added to what others' accuracy predicts: a Rasch ability with a normal prior,
/// updated by one Newton step an answer.
#[derive(Clone, Copy, Default)]
struct Edge {
    logit: f32,
    information: f32,
}

impl Edge {
    const PRIOR_PRECISION: f32 = 2.0;

    fn observe(&mut self, baseline: f32, correct: bool) {
        let expected = 1.0 / (1.0 + (-baseline - self.logit).exp());
        self.information += expected * (1.0 - expected);
        self.logit += (f32::from(correct) - expected) / (Self::PRIOR_PRECISION + self.information);
    }
}

#[derive(Default)]
pub struct Surprises {
    ability: Edge,
    first_sight: Edge,
    concepts: FxHashMap<ConceptId, Edge>,
    /// Of the answer less its expectation.
    trend: Trend,
}

impl Surprises {
    pub fn describe(&self, question: &Question, expected: &Expectation, sink: &mut impl Sink) {
        let edge = self.concepts.get(&question.concept).map_or(0.0, |edge| edge.logit);
        let [fast, medium, slow] = self.trend.0;
        put!(sink, Both;
            "others_at_attempt" = logit(expected.at_attempt),
            "others_after_pattern" = logit(expected.after_pattern),
            "ability" = self.ability.logit,
            "ability_at_first_sight" = self.first_sight.logit,
            "ability_on_concept" = edge,
            "rasch_prediction" = logit(expected.question) + self.ability.logit + edge,
            "surprise_fast" = fast,
            "surprise_medium" = medium,
            "surprise_slow" = slow,
        );
    }

    pub fn observe(&mut self, question: &Question, expected: &Expectation, answer: Answer) {
        if !self.concepts.contains_key(&question.concept) {
            self.first_sight.observe(logit(expected.at_attempt), answer.correct);
        }
        let baseline = logit(expected.question);
        let concept = self.concepts.entry(question.concept).or_default();
        concept.observe(baseline + self.ability.logit, answer.correct);
        self.ability.observe(baseline, answer.correct);
        self.trend.observe(f32::from(answer.correct) - expected.after_pattern);
    }
}
