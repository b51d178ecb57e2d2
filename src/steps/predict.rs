//! Applies a fitted model to a split.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::inputs::{JobMonitor, SplitInputs, runs_trained_model};
use crate::dataset::Split;
use crate::engine::{Artifact, Input, Job, Step};
use crate::models::saved::TrainedModel;

#[derive(Serialize, Deserialize)]
pub struct Predict {
    pub model: TrainedModel,
    pub rows: SplitInputs,
}

impl Step for Predict {
    const KIND: &str = "predict";
    type Output = Input;

    runs_trained_model!();

    fn run(&self, job: &Job) -> Result<()> {
        let data = self.rows.open(&self.model.training_dir())?;
        let prediction =
            self.model.with_predictor(job.out, &JobMonitor::new(job), |predictor| {
                predictor.predict(&data)
            })?;
        prediction.save(&Split::open(&self.rows.split)?, job.out)
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        Ok(artifact.as_input())
    }
}
