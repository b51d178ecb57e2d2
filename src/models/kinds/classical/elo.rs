//! Elo ratings for learners and questions, with a decaying step size (Pelánek, 2016).
//!
//! Questions are rated on the training learners and then frozen, so that one held-out learner's
//! answers cannot affect another's predictions.

use anyhow::Result;
use cb_runtime::kinds::elo::{self, LearnerRatings, Rating, StepSize};
use cb_runtime::kinds::{ByConcept, Exported, OnlineModel};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::{NonNegative, Positive};
use crate::dataset::{Column, Split};
use crate::models::api::{Fit, FitMethod, Model, Needs, Predictor, Saved};
use crate::models::parameters::Parameters;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::classical::{ConceptParameters, difficulties};
use crate::models::support::online::replay;

register!("elo" => Elo);

const ITEMS_FILE: &str = "items";

/// A learner's overall and concept ratings, against a concept's and an item's.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Elo {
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

impl Elo {
    fn step(&self) -> StepSize {
        StepSize { k: self.k.0, decay: self.decay.0 }
    }

    pub fn train(&self, split: &Split) -> elo::Elo {
        let step = self.step();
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
                let residual = learner.observe(&question, easiness, answer.correct, step);
                for rating in item.into_iter().chain([&mut global]) {
                    rating.update(residual, step);
                }
                for member in question.members {
                    concepts[member.0 as usize].update(residual, step);
                }
            }
        }
        let known = concepts.iter().map(|concept| global.value + concept.value).collect();
        let items = items.iter().map(|item| item.value as f32).collect();
        elo::Elo { step, concepts: ByConcept { known, unseen: global.value }, items }
    }

    fn open(&self, saved: &Saved) -> Result<elo::Elo> {
        Ok(elo::Elo {
            step: self.step(),
            concepts: ConceptParameters::open(saved.folder)?.by_concept()?,
            items: Column::open(&saved.folder.join(ITEMS_FILE))?.to_vec(),
        })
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
        let elo::Elo { concepts, items, .. } = self.train(&fit.train().split);
        Column::save(&items, &fit.folder.join(ITEMS_FILE))?;
        ConceptParameters::save(concepts.known.into_iter(), concepts.unseen, fit.folder)
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        self.open(saved).map(replay)
    }

    fn export(&self, saved: &Saved) -> Result<Exported> {
        Ok(self.open(saved)?.export())
    }

    fn parameters(&self, saved: &Saved) -> Result<Parameters> {
        difficulties(saved, self.open(saved)?.items.into_iter().map(f64::from))
    }
}
