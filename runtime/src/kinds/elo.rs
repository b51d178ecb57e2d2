//! Elo ratings for a learner, against the frozen ones of the questions.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::classical::{ByConcept, sigmoid};
use super::online::{Forecast, Input, OnlineModel};
use crate::question::{Answer, ConceptId, Question};

/// A rating in logits. A question's is higher when it is easier.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Rating {
    pub value: f64,
    answers: u32,
}

/// After `n` answers, a rating's step is `k / (1 + decay * n)`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct StepSize {
    pub k: f64,
    pub decay: f64,
}

impl Rating {
    pub fn update(&mut self, residual: f64, StepSize { k, decay }: StepSize) {
        self.value += residual * k / (1.0 + decay * f64::from(self.answers));
        self.answers = self.answers.saturating_add(1);
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct LearnerRatings {
    overall: Rating,
    concepts: FxHashMap<ConceptId, Rating>,
}

impl LearnerRatings {
    fn p_correct(&self, question: &Question, easiness: f64) -> f64 {
        let on_concept = question
            .mean_over_members(|member| self.concepts.get(&member).map_or(0.0, |it| it.value));
        sigmoid(self.overall.value + on_concept + easiness)
    }

    /// Returns the residual: the outcome minus its prediction.
    pub fn observe(
        &mut self,
        question: &Question,
        easiness: f64,
        correct: bool,
        step: StepSize,
    ) -> f64 {
        let residual = f64::from(correct) - self.p_correct(question, easiness);
        for &member in question.members {
            self.concepts.entry(member).or_default().update(residual, step);
        }
        self.overall.update(residual, step);
        residual
    }
}

#[derive(Serialize, Deserialize)]
pub struct Elo {
    pub step: StepSize,
    pub concepts: ByConcept<f64>,
    pub items: Vec<f32>,
}

impl Elo {
    fn easiness(&self, question: &Question) -> f64 {
        let item = question.item.and_then(|item| self.items.get(item.0 as usize));
        question.mean_over_members(|member| *self.concepts.get(member))
            + item.map_or(0.0, |&item| item.into())
    }
}

impl OnlineModel for Elo {
    type State = LearnerRatings;

    fn start(&self) -> LearnerRatings {
        LearnerRatings::default()
    }

    fn predict(&self, ratings: &LearnerRatings, Input { question, .. }: &Input) -> Forecast {
        Forecast::binary(ratings.p_correct(question, self.easiness(question)))
    }

    fn observe(
        &self,
        ratings: &mut LearnerRatings,
        Input { question, .. }: &Input,
        answer: Answer,
    ) {
        ratings.observe(question, self.easiness(question), answer.correct, self.step);
    }
}
