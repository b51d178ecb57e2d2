//! Predicts a split and audits the model on it, loading it once. This is for a model that is slow
//! to start.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::audit::{OUTCOME_FILE, audit_rows};
use super::inputs::{self, FittedModel, JobMonitor, SplitInputs};
use crate::dataset::{Prediction, Split};
use crate::engine::{Job, Placement, Step};
use crate::eval::audit::{AuditOutcome, RowBudget};
use crate::json;
use crate::nn::Monitor;

pub const PREDICTION_DIR: &str = "prediction";

#[derive(Serialize, Deserialize)]
pub struct PredictAndAudit {
    pub model: FittedModel,
    pub rows: SplitInputs,
}

impl PredictAndAudit {
    pub fn compute(
        &self,
        scratch: &Path,
        monitor: &dyn Monitor,
    ) -> Result<(Prediction, AuditOutcome)> {
        let training = self.model.training_dir();
        self.model.with_predictor_in(scratch, monitor, |predictor| {
            let prediction = predictor.predict(&self.rows.open(&training)?)?;
            let scored = Some(&prediction);
            let outcome =
                audit_rows(predictor, &self.rows, &training, scored, RowBudget::in_process)?;
            Ok((prediction, outcome))
        })
    }
}

impl Step for PredictAndAudit {
    const KIND: &str = "evaluate";

    fn code(&self) -> Vec<&'static str> {
        inputs::code(module_path!(), &self.model.spec)
    }

    fn placement(&self) -> Placement {
        self.model.placement()
    }

    fn memory(&self) -> u64 {
        self.model.memory(&self.rows)
    }

    fn working_dir(&self) -> Option<&Path> {
        self.model.source_dir()
    }

    fn run(&self, job: &Job) -> Result<()> {
        let (prediction, outcome) =
            self.compute(job.out, &JobMonitor { job, initial_state: &|| None })?;
        fs::create_dir(job.out.join(PREDICTION_DIR))?;
        prediction.save(&Split::open(&self.rows.split)?, &job.out.join(PREDICTION_DIR))?;
        json::write(&job.out.join(OUTCOME_FILE), &outcome)
    }
}
