//! The paper's confusion prior.

use std::collections::BTreeMap;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Positive;
use crate::dataset::{ABSENT, Column, Prediction, Question};
use crate::models::api::{Fit, FitMethod, Model, ModelInput, Needs, PredictionTarget, Saved};
use crate::models::registry::register;

register!("confusion_prior" => ConfusionPrior);

const COUNTS: &str = "counts";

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

/// What picking an option counts as. Where options are concepts, right answers are counted
/// together, be they the concept itself or "None of the Above".
fn outcome(question: &Question, index: usize, options_are_concepts: bool) -> [u32; 2] {
    let pooled = options_are_concepts && index == question.key;
    [question.concept.0, if pooled { ABSENT } else { question.options[index].0 }]
}

impl Model for ConfusionPrior {
    fn needs(&self) -> Needs {
        Needs { target: PredictionTarget::Choice, ..FitMethod::Statistics.into() }
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let split = &fit.train().split;
        let mut counts = BTreeMap::<[u32; 2], u32>::new();
        for row in split.targets() {
            let pick = split.answer(row).pick.expect("the task is a choice");
            let outcome = outcome(&split.question(row), pick, split.layout.options_are_concepts);
            *counts.entry(outcome).or_default() += 1;
        }
        let entry = |([concept, option], count): ([u32; 2], u32)| [concept, option, count];
        Column::save(&counts.into_iter().map(entry).collect::<Vec<_>>(), &fit.folder().join(COUNTS))
    }

    fn predict(&self, saved: &Saved, ModelInput { split, .. }: &ModelInput) -> Result<Prediction> {
        let counts = Column::<[u32; 3]>::open(&saved.folder.join(COUNTS))?;
        let count = |outcome: [u32; 2]| {
            let found = counts.binary_search_by(|entry| entry[..2].cmp(&outcome));
            found.map_or(0, |index| counts[index][2])
        };
        Ok(Prediction::from_weights(split, |question, weights| {
            for (index, weight) in weights.iter_mut().enumerate() {
                let picks = count(outcome(question, index, split.layout.options_are_concepts));
                *weight = picks as f32 + self.smoothing.0 as f32;
            }
            if self.incorrect_only {
                weights[question.key] = 0.0;
            }
        }))
    }
}
