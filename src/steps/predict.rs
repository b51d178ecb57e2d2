//! Applies a fitted model to a split.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::inputs::{JobMonitor, SplitInputs, runs_trained_model};
use crate::dataset::{Prediction, Split};
use crate::engine::{Artifact, Input, Job, Step, Usage};
use crate::models::saved::TrainedModel;
use crate::models::{ModelInput, Predictor};
use crate::nn::Monitor;

#[derive(Serialize, Deserialize)]
pub struct Predict {
    pub model: TrainedModel,
    pub rows: SplitInputs,
}

/// Predicts, and counts nothing else as the job's cost.
pub(super) fn measured(
    predictor: &dyn Predictor,
    data: &ModelInput,
    monitor: &dyn Monitor,
) -> Result<Prediction> {
    let mut prediction = Prediction::default();
    monitor.measure(&mut || predictor.predict(data).map(|made| prediction = made))?;
    Ok(prediction)
}

impl Step for Predict {
    const KIND: &str = "predict";
    type Output = (Input, Usage);

    runs_trained_model!();

    fn run(&self, job: &Job) -> Result<()> {
        let data = self.rows.open(&self.model.training_dir())?;
        let monitor = &JobMonitor::new(job);
        let prediction =
            self.model.with_predictor(job.out, monitor, |it| measured(it, &data, monitor))?;
        prediction.save(&Split::open(&self.rows.split)?, job.out)
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        Ok((artifact.as_input(), artifact.usage()))
    }
}
