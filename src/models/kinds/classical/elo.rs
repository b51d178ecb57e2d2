//! Elo ratings for learners and questions, with a decaying step size (Pelánek, 2016).
//!
//! Questions are rated on the training learners and then frozen, so that one held-out learner's
//! answers cannot affect another's predictions.

use anyhow::Result;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::{NonNegative, Positive};
use crate::dataset::{Column, ConceptId, Prediction, Question};
use crate::models::api::{Fit, FitMethod, Model, ModelInput, Needs, Predictor, Saved, predictor};
use crate::models::parameters::Parameters;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::classical::{ConceptParameters, difficulties, sigmoid};

register!("elo" => Elo);

const ITEMS_FILE: &str = "items";

/// A learner's overall and concept ratings, against a concept's and an item's.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Elo {
    /// The size of a rating's first step, in logits.
    k: Positive,
    /// After `n` answers, a rating's step is `k / (1 + decay * n)`.
    decay: NonNegative,
}

impl Default for Elo {
    fn default() -> Self {
        Self { k: Positive(0.4), decay: NonNegative(0.05) }
    }
}

/// A rating in logits. A question's is higher when it is easier.
#[derive(Clone, Copy, Default)]
struct Rating {
    value: f64,
    answers: u32,
}

#[derive(Default)]
struct LearnerRatings {
    overall: Rating,
    concepts: FxHashMap<ConceptId, Rating>,
}

impl Elo {
    fn update(&self, rating: &mut Rating, residual: f64) {
        rating.value += residual * self.k.0 / (1.0 + self.decay.0 * f64::from(rating.answers));
        rating.answers += 1;
    }

    /// Returns the prediction for an answer, and then updates the learner's ratings with it, if given.
    fn predict_and_update(
        &self,
        learner: &mut LearnerRatings,
        question: &Question,
        easiness: f64,
        correct: Option<bool>,
    ) -> f64 {
        let on_concept = question.mean_over_members(|member| {
            learner.concepts.get(&member).map_or(0.0, |rating| rating.value)
        });
        let expected = sigmoid(learner.overall.value + on_concept + easiness);
        let Some(correct) = correct else { return expected };
        let residual = f64::from(correct) - expected;
        for &member in question.members {
            self.update(learner.concepts.entry(member).or_default(), residual);
        }
        self.update(&mut learner.overall, residual);
        expected
    }
}

impl Model for Elo {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::default().log("model.k", 0.03..=3.0).log("model.decay", 0.001..=1.0)
    }

    fn needs(&self) -> Needs {
        Needs { members: true, candidates: true, ..FitMethod::Statistics.into() }
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let split = &fit.train().split;
        let mut global = Rating::default();
        let mut concepts = vec![Rating::default(); split.known.concepts];
        let mut items = vec![Rating::default(); split.known.items];
        for history in split.histories() {
            let mut learner = LearnerRatings::default();
            for (question, answer) in history.iter() {
                let item = question.item.map(|item| &mut items[item.0 as usize]);
                let easiness = global.value
                    + question.mean_over_members(|member| concepts[member.0 as usize].value)
                    + item.as_ref().map_or(0.0, |item| item.value);
                let expected = self.predict_and_update(
                    &mut learner,
                    &question,
                    easiness,
                    Some(answer.correct),
                );
                let residual = f64::from(answer.correct) - expected;
                for rating in item.into_iter().chain([&mut global]) {
                    self.update(rating, residual);
                }
                for member in question.members {
                    self.update(&mut concepts[member.0 as usize], residual);
                }
            }
        }
        let items: Vec<f32> = items.iter().map(|item| item.value as f32).collect();
        Column::save(&items, &fit.folder.join(ITEMS_FILE))?;
        ConceptParameters::save(
            concepts.iter().map(|concept| global.value + concept.value),
            global.value,
            fit.folder,
        )
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        let concepts = ConceptParameters::<f64>::open(saved.folder)?;
        let items = Column::<f32>::open(&saved.folder.join(ITEMS_FILE))?;
        Ok(predictor(move |ModelInput { split, .. }| {
            let mut p_correct = Vec::with_capacity(split.rows());
            for history in split.histories() {
                let mut learner = LearnerRatings::default();
                for (question, answer) in history.steps() {
                    let item = question.item.and_then(|item| items.get(item.0 as usize));
                    let easiness = question.mean_over_members(|member| *concepts.get(member))
                        + item.map_or(0.0, |&item| item.into());
                    p_correct.push(self.predict_and_update(
                        &mut learner,
                        &question,
                        easiness,
                        answer.map(|answer| answer.correct),
                    ) as f32);
                }
            }
            Ok(Prediction::binary(p_correct))
        }))
    }

    fn parameters(&self, saved: &Saved) -> Result<Parameters> {
        let items = Column::<f32>::open(&saved.folder.join(ITEMS_FILE))?;
        difficulties(saved, items.iter().map(|&item| item.into()))
    }
}
