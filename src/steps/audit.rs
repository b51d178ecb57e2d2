//! Audits a fitted model for leaks, using the same feature and prediction code as scoring.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::inputs::{self, FittedModel, SplitInputs};
use crate::dataset::{Prediction, Split};
use crate::engine::{Input, Job, Placement, Step};
use crate::eval::audit::{AuditOutcome, RowBudget, audit};
use crate::features::{TargetStats, compute_matrix};
use crate::json;
use crate::models::{FitMethod, ModelInput, Predictor};

/// The file that holds the audit's outcome.
pub const OUTCOME_FILE: &str = "finding.json";

#[derive(Serialize, Deserialize)]
pub struct AuditModel {
    pub model: FittedModel,
    pub rows: SplitInputs,
    /// The scored prediction for `rows`. An LLM has none before its prompts are audited.
    pub prediction: Option<Input>,
}

impl Step for AuditModel {
    const KIND: &str = "audit";

    fn code(&self) -> Vec<&'static str> {
        inputs::code(module_path!(), &self.model.spec)
    }

    fn placement(&self) -> Placement {
        inputs::placement(&self.model.spec, self.model.runtime)
    }

    fn memory(&self) -> u64 {
        inputs::memory(&self.model.spec, self.rows.dimensions().unwrap_or_default().0)
    }

    fn run(&self, job: &Job) -> Result<()> {
        let budget = match self.model.spec.build()?.needs().method {
            FitMethod::Program => RowBudget::program,
            _ => RowBudget::in_process,
        };
        let scored = self.prediction.as_deref().map(Prediction::open).transpose()?;
        let outcome = self.model.with_predictor(job, |predictor| {
            audit_rows(predictor, &self.rows, &self.model.training_dir(), scored.as_ref(), budget)
        })?;
        json::write(&job.out.join(OUTCOME_FILE), &outcome)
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
    let target_stats =
        held_out.features.as_ref().map(|_| TargetStats::open(training_dir)).transpose()?;
    let predict = |split: Split, source: &[u32]| {
        let data = ModelInput {
            vocabulary: held_out.vocabulary.clone(),
            features: target_stats.as_ref().map(|stats| compute_matrix(&split, stats)),
            images: held_out.images.as_ref().map(|images| images.gather(source)),
            split,
        };
        predictor.predict(&data)
    };
    audit(&held_out.split, scored, budget(&held_out.split), &predict)
}
