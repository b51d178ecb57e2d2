//! The simulator's own probabilities: the ceiling that no honest model passes but by luck.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::dataset::Prediction;
use crate::models::api::{Fit, FitMethod, Model, ModelInput, Needs, PredictionTarget, Saved};
use crate::models::registry::register;

register!("oracle" => Oracle);

/// The true probabilities that simulated data records.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Oracle {}

impl Model for Oracle {
    fn needs(&self) -> Needs {
        Needs { target: PredictionTarget::Oracle, ..FitMethod::Untrained.into() }
    }

    fn fit(&self, _: &Fit) -> Result<()> {
        Ok(())
    }

    fn predict(&self, _: &Saved, ModelInput { split, .. }: &ModelInput) -> Result<Prediction> {
        Ok(Prediction::choice(split, split.columns.truth.to_vec()))
    }
}
