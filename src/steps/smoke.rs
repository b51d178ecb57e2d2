//! Runs the user's code on one batch, to find its mistakes and what it reads in seconds.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::audit::audit_rows;
use super::fit::FitModel;
use super::inputs::{self, JobMonitor};
use crate::engine::{Artifact, Job, Placement, Step};
use crate::eval::audit::RowBudget;
use crate::json;
use crate::models::{SmokeTest, TRAINING_DIR};

#[derive(Serialize, Deserialize)]
pub struct RunSmokeTest {
    pub fit: FitModel,
}

const WARNINGS: &str = "warnings.json";

pub struct SmokeTestOutcome {
    pub warnings: Vec<String>,
    /// Identifies all that the user's code read.
    pub reads: Option<String>,
}

impl Step for RunSmokeTest {
    const KIND: &str = "smoke";
    type Output = SmokeTestOutcome;

    fn code(&self) -> Vec<&'static str> {
        inputs::code(module_path!(), &self.fit.model)
    }

    fn placement(&self) -> Placement {
        self.fit.placement()
    }

    fn memory(&self) -> u64 {
        self.fit.memory()
    }

    fn working_dir(&self) -> Option<&Path> {
        self.fit.source_dir()
    }

    fn run(&self, job: &Job) -> Result<()> {
        let (folder, monitor) = (tempfile::tempdir_in(job.out)?, JobMonitor::new(job));
        let test = self.fit.model.build()?.smoke_test(&self.fit.open(folder.path(), &monitor)?)?;
        let mut found = Vec::new();
        if let (Some(SmokeTest { predictor, warnings }), Some(val)) = (test, &self.fit.val) {
            found = warnings;
            let training = folder.path().join(TRAINING_DIR);
            let audit = audit_rows(&*predictor, val, &training, None, RowBudget::minimal)?;
            let warning =
                |evidence| format!("the module leaks already after one batch: {evidence}");
            found.extend(audit.leak.map(warning));
        }
        json::write(&job.out.join(WARNINGS), &found)
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        Ok(SmokeTestOutcome {
            warnings: json::read(&artifact.path(WARNINGS))?,
            reads: artifact.observed_hash(),
        })
    }
}
