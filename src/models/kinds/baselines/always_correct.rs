//! Predicts the right option every time.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::dataset::Prediction;
use crate::models::api::{Fit, FitMethod, Model, ModelInput, Needs, Predictor, Saved, predictor};
use crate::models::registry::register;

register!("always_correct" => AlwaysCorrect);

/// Every answer is predicted to be right, with certainty.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AlwaysCorrect {}

impl Model for AlwaysCorrect {
    fn needs(&self) -> Needs {
        Needs { candidates: true, ..FitMethod::Untrained.into() }
    }

    fn fit(&self, _: &Fit) -> Result<()> {
        Ok(())
    }

    fn load(&self, _: &Saved) -> Result<Box<dyn Predictor + '_>> {
        Ok(predictor(|ModelInput { split, .. }| {
            Ok(if split.has_options() {
                Prediction::from_weights(split, |question, weights| weights[question.key] = 1.0)
            } else {
                Prediction::binary(vec![1.0; split.rows()])
            })
        }))
    }
}
