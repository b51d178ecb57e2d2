//! Predicts a split and audits the model on it, loading it once. This is for a model that is slow
//! to start.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::audit::{OUTCOME_FILE, audit_rows};
use super::inputs::{JobMonitor, SplitInputs, runs_trained_model};
use super::predict::measured;
use crate::dataset::{Prediction, Split};
use crate::engine::{Artifact, Input, Job, Step, Usage};
use crate::eval::audit::{AuditOutcome, RowBudget};
use crate::json;
use crate::models::saved::TrainedModel;
use crate::nn::Monitor;

const PREDICTION_DIR: &str = "prediction";

#[derive(Serialize, Deserialize)]
pub struct PredictAndAudit {
    pub model: TrainedModel,
    pub rows: SplitInputs,
}

impl PredictAndAudit {
    pub fn compute(
        &self,
        scratch: &Path,
        monitor: &dyn Monitor,
    ) -> Result<(Prediction, AuditOutcome)> {
        let training = self.model.training_dir();
        self.model.with_predictor(scratch, monitor, |predictor| {
            let prediction = measured(predictor, &self.rows.open(&training)?, monitor)?;
            let scored = Some(&prediction);
            let outcome =
                audit_rows(predictor, &self.rows, &training, scored, RowBudget::in_process)?;
            Ok((prediction, outcome))
        })
    }
}

impl Step for PredictAndAudit {
    const KIND: &str = "evaluate";
    type Output = ((Input, Usage), AuditOutcome);

    runs_trained_model!();

    fn run(&self, job: &Job) -> Result<()> {
        let (prediction, outcome) = self.compute(job.out, &JobMonitor::new(job))?;
        fs::create_dir(job.out.join(PREDICTION_DIR))?;
        prediction.save(&Split::open(&self.rows.split)?, &job.out.join(PREDICTION_DIR))?;
        json::write(&job.out.join(OUTCOME_FILE), &outcome)
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        Ok((
            (artifact.part(PREDICTION_DIR), artifact.usage()),
            json::read(&artifact.path(OUTCOME_FILE))?,
        ))
    }
}
