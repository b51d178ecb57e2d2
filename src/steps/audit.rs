//! Audits a fitted model for leaks, using the same feature and prediction code as scoring.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::inputs::{self, FittedModel, SplitInputs};
use crate::dataset::{Prediction, Split};
use crate::engine::{Input, Job, Placement, Step};
use crate::eval::audit::{RowBudget, audit};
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
        self.model.with_predictor(job, |predictor| self.audit_into(predictor, job.out))
    }
}

impl AuditModel {
    fn audit_into(&self, predictor: &dyn Predictor, out: &Path) -> Result<()> {
        let training = self.model.training_dir();
        let held_out = self.rows.open(&training)?;
        let target_stats =
            held_out.features.as_ref().map(|_| TargetStats::open(&training)).transpose()?;
        let predict = |split: Split, source: &[u32]| {
            let data = ModelInput {
                vocabulary: held_out.vocabulary.clone(),
                features: target_stats
                    .as_ref()
                    .map(|target_stats| compute_matrix(&split, target_stats)),
                images: held_out.images.as_ref().map(|images| images.gather(source)),
                split,
            };
            predictor.predict(&data)
        };
        let budget = match self.model.spec.build()?.needs().method {
            FitMethod::Program => RowBudget::program(&held_out.split),
            _ => RowBudget::in_process(&held_out.split),
        };
        let scored = self.prediction.as_deref().map(Prediction::open).transpose()?;
        let finding = audit(&held_out.split, scored.as_ref(), budget, &predict)?;
        json::write(&out.join(OUTCOME_FILE), &finding)
    }
}
