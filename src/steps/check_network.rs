//! Trains a network as a GPU does, audits it, and compares it with the CPU's fused kernels.

use std::iter::zip;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::audit::audit_rows;
use super::fit::FitModel;
use super::inputs::{self, JobMonitor, SplitInputs};
use crate::dataset::Prediction;
use crate::engine::{Artifact, Input, Job, Placement, Step, Usage};
use crate::eval::audit::{AuditOutcome, RowBudget};
use crate::json;
use crate::models::saved::TrainedModel;
use crate::models::{PredictionTarget, Predictor};
use crate::nn::kernels::with_references;
use crate::nn::{Curve, Device, Runtime};

const CHECK: &str = "check.json";

#[derive(Serialize, Deserialize)]
pub struct CheckNetwork {
    pub fit: FitModel,
    pub rows: SplitInputs,
    /// The same rows, with the later ones as candidates.
    pub candidates: SplitInputs,
}

#[derive(Serialize, Deserialize)]
pub struct NetworkCheck {
    pub curve: Curve,
    /// `None` for a network that does not predict from answers.
    pub audit: Option<AuditOutcome>,
    /// The largest difference in a probability, with the same weights.
    pub difference: f32,
}

impl Step for CheckNetwork {
    const KIND: &str = "check";
    type Output = NetworkCheck;

    fn code(&self) -> Vec<&'static str> {
        inputs::code(module_path!(), &self.fit.model)
    }

    fn placement(&self) -> Placement {
        self.fit.placement()
    }

    fn memory(&self) -> u64 {
        self.fit.memory()
    }

    fn run(&self, job: &Job) -> Result<()> {
        let folder = tempfile::tempdir_in(job.out)?;
        with_references(|| self.fit.fit_into(folder.path(), &JobMonitor::new(job)))?;
        let on_device =
            self.fit.trained_model(Input::of_folder(folder.path())?, None, Usage::default());
        let on_cpu = TrainedModel {
            runtime: Runtime { device: Device::Cpu, ..on_device.runtime },
            ..on_device.clone()
        };
        let training = on_device.training_dir();
        let data = [self.rows.open(&training)?, self.candidates.open(&training)?];
        let predict = |predictor: &dyn Predictor| {
            data.iter().map(|data| predictor.predict(data)).collect::<Result<Vec<_>>>()
        };
        let is_audited = self.fit.model.build()?.needs().target != PredictionTarget::Recognition;
        let (found, audit) = with_references(|| {
            on_device.with_predictor(job.out, &JobMonitor::new(job), |predictor| {
                let found = predict(predictor)?;
                let audit = || {
                    audit_rows(
                        predictor,
                        &self.rows,
                        &training,
                        Some(&found[0]),
                        RowBudget::minimal,
                    )
                };
                let audit = is_audited.then(audit).transpose()?;
                Ok((found, audit))
            })
        })?;
        let expected = on_cpu.with_predictor(job.out, &JobMonitor::new(job), predict)?;
        let difference = zip(probabilities(&found), probabilities(&expected))
            .map(|(found, expected)| (found - expected).abs())
            .fold(0.0, f32::max);
        let curve = Curve::open(folder.path()).unwrap_or_default();
        json::write(&job.out.join(CHECK), &NetworkCheck { curve, audit, difference })
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        json::read(&artifact.path(CHECK))
    }
}

fn probabilities(predictions: &[Prediction]) -> impl Iterator<Item = &f32> {
    predictions.iter().flat_map(|each| each.p_correct.iter().chain(&*each.p_options))
}
