//! Audits a fitted model for leaks, using the same feature and prediction code as scoring.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::derived_inputs::derive_inputs;
use super::inputs::{JobMonitor, SplitInputs, runs_trained_model};
use crate::dataset::{Prediction, Split};
use crate::engine::{Artifact, Input, Job, Step};
use crate::eval::audit::{AuditOutcome, RowBudget, audit, audit_hidden};
use crate::json;
use crate::models::saved::TrainedModel;
use crate::models::{FitMethod, Predictor};

/// The file that holds the audit's outcome.
pub(super) const OUTCOME_FILE: &str = "finding.json";

#[derive(Serialize, Deserialize)]
pub struct AuditModel {
    pub model: TrainedModel,
    pub rows: SplitInputs,
    /// The scored prediction for `rows`. An LLM has none before its prompts are audited.
    pub prediction: Option<Input>,
}

impl Step for AuditModel {
    const KIND: &str = "audit";
    type Output = AuditOutcome;

    runs_trained_model!();

    fn run(&self, job: &Job) -> Result<()> {
        let budget = match self.model.spec.build()?.needs().method {
            FitMethod::Program => RowBudget::program,
            _ => RowBudget::in_process,
        };
        let open = |folder| Prediction::open(folder, &Split::open(&self.rows.split)?);
        let scored = self.prediction.as_deref().map(open).transpose()?;
        let outcome = self.model.with_predictor(job.out, &JobMonitor::new(job), |predictor| {
            audit_rows(predictor, &self.rows, &self.model.training_dir(), scored.as_ref(), budget)
        })?;
        json::write(&job.out.join(OUTCOME_FILE), &outcome)
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        json::read(&artifact.path(OUTCOME_FILE))
    }
}

/// Audits a loaded model, whose vocabulary and statistics are in `training_dir`.
pub fn audit_rows(
    predictor: &dyn Predictor,
    rows: &SplitInputs,
    training_dir: &Path,
    scored: Option<&Prediction>,
    budget: fn(&Split) -> RowBudget,
) -> Result<AuditOutcome> {
    let held_out = rows.open(training_dir)?;
    let predict = |split: Split| predictor.predict(&derive_inputs(&held_out, split, training_dir)?);
    let (split, budget) = (&held_out.split, budget(&held_out.split));
    match split.layout.candidates {
        true => audit_hidden(split, budget, &predict),
        false => audit(split, scored, budget, &predict),
    }
}
