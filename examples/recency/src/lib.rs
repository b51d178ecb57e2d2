//! A model in which a learner's recent answers on a concept count for more than old ones.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;

use cb::{Answer, Forecast, Question, Training};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A fading mean of the learner's answers, which starts from the concept's training accuracy.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Recency {
    /// The weight of the newest answer, from 0 to 1.
    rate: f32,
}

impl Default for Recency {
    fn default() -> Self {
        Self { rate: 0.2 }
    }
}

impl Recency {
    fn belief(
        accuracy: &BTreeMap<String, f32>,
        memory: &HashMap<String, f32>,
        concept: &str,
    ) -> f32 {
        memory.get(concept).or(accuracy.get(concept)).copied().unwrap_or(0.5)
    }
}

impl cb::Model for Recency {
    const KIND: &str = "recency";
    type Fitted = BTreeMap<String, f32>;
    type Memory = HashMap<String, f32>;

    fn fit(&self, training: &Training) -> Result<Self::Fitted, Box<dyn Error>> {
        if !(0.0..=1.0).contains(&self.rate) {
            return Err("`rate` has to be from 0 to 1".into());
        }
        let mut counts: BTreeMap<&str, (f32, f32)> = BTreeMap::new();
        for answer in training.histories().flatten() {
            let (right, all) = counts.entry(answer.question().concept()).or_insert((1.0, 2.0));
            (*right, *all) = (*right + f32::from(answer.correct()), *all + 1.0);
        }
        Ok(counts
            .into_iter()
            .map(|(concept, (right, all))| (concept.into(), right / all))
            .collect())
    }

    fn predict(&self, accuracy: &Self::Fitted, memory: &Self::Memory, next: Question) -> Forecast {
        Forecast::Correct(Self::belief(accuracy, memory, next.concept()))
    }

    fn observe(&self, accuracy: &Self::Fitted, memory: &mut Self::Memory, answer: Answer) {
        let concept = answer.question().concept();
        let before = Self::belief(accuracy, memory, concept);
        memory.insert(concept.into(), before + self.rate * (f32::from(answer.correct()) - before));
    }
}
