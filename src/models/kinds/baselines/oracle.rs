//! The simulator's true probabilities: an upper bound on any model's expected score.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::dataset::Prediction;
use crate::models::api::{
    Fit, FitMethod, Model, ModelInput, Needs, PredictionTarget, Predictor, Saved, predictor,
};
use crate::models::registry::register;

register!("oracle" => Oracle);

/// The true probabilities that simulated data records.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Oracle {}

impl Model for Oracle {
    fn needs(&self) -> Needs {
        Needs { target: PredictionTarget::Oracle, candidates: true, ..FitMethod::Untrained.into() }
    }

    fn fit(&self, _: &Fit) -> Result<()> {
        Ok(())
    }

    fn load(&self, _: &Saved) -> Result<Box<dyn Predictor + '_>> {
        Ok(predictor(|ModelInput { split, .. }| {
            Ok(Prediction::choice(split, split.columns.truth.to_vec()))
        }))
    }
}
