//! The paper's confusion prior.

use std::collections::BTreeMap;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Positive;
use crate::dataset::{ABSENT, Column, Prediction, Question};
use crate::models::api::{
    Fit, FitMethod, Model, ModelInput, Needs, PredictionTarget, Predictor, Saved, predictor,
};
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;

register!("confusion_prior" => ConfusionPrior);

const COUNTS_FILE: &str = "counts";

/// What the training learners picked for the concept, renormalised over the options shown.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct ConfusionPrior {
    /// Always predict a wrong option.
    incorrect_only: bool,
    /// Added to every count.
    smoothing: Positive,
}

impl Default for ConfusionPrior {
    fn default() -> Self {
        Self { incorrect_only: false, smoothing: Positive(1.0) }
    }
}

/// The (concept, option) key under which a pick is counted. Where options are concepts, all
/// correct picks share one key, whether of the concept itself or of "None of the Above".
fn count_key(question: &Question, index: usize, options_are_concepts: bool) -> [u32; 2] {
    let pooled = options_are_concepts && index == question.key;
    [question.concept.0, if pooled { ABSENT } else { question.options[index].0 }]
}

impl Model for ConfusionPrior {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::default().log("model.smoothing", 0.03..=100.0)
    }

    fn needs(&self) -> Needs {
        Needs { target: PredictionTarget::Choice, candidates: true, ..FitMethod::Statistics.into() }
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let split = &fit.train().split;
        let mut counts = BTreeMap::<[u32; 2], u32>::new();
        for row in split.targets() {
            let pick = split.answer(row).pick.expect("the data is multiple-choice");
            let count_key =
                count_key(&split.question(row), pick, split.layout.options_are_concepts);
            *counts.entry(count_key).or_default() += 1;
        }
        let entry = |([concept, option], count): ([u32; 2], u32)| [concept, option, count];
        Column::save(
            &counts.into_iter().map(entry).collect::<Vec<_>>(),
            &fit.folder.join(COUNTS_FILE),
        )
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        let counts = Column::<[u32; 3]>::open(&saved.folder.join(COUNTS_FILE))?;
        Ok(predictor(move |ModelInput { split, .. }| {
            let count = |count_key: [u32; 2]| {
                let found = counts.binary_search_by(|entry| entry[..2].cmp(&count_key));
                found.map_or(0, |index| counts[index][2])
            };
            Ok(Prediction::from_weights(split, |question, weights| {
                for (index, weight) in weights.iter_mut().enumerate() {
                    let picks =
                        count(count_key(question, index, split.layout.options_are_concepts));
                    *weight = picks as f32 + self.smoothing.0 as f32;
                }
                if self.incorrect_only {
                    weights[question.key] = 0.0;
                }
            }))
        }))
    }
}
