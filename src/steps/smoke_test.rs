//! Runs the user's code on one batch, to find its mistakes and what it reads in seconds.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::audit::audit_rows;
use super::fit::FitModel;
use super::inputs::{self, JobMonitor};
use crate::engine::{Job, Placement, Step};
use crate::eval::audit::RowBudget;
use crate::json;
use crate::models::{SmokeTest, TRAINING_DIR};

#[derive(Serialize, Deserialize)]
pub struct RunSmokeTest {
    pub fit: FitModel,
}

#[derive(Default, Serialize, Deserialize)]
pub struct SmokeTestOutcome {
    pub warnings: Vec<String>,
}

impl SmokeTestOutcome {
    const FILE: &str = "outcome.json";

    pub fn open(folder: &Path) -> Result<Self> {
        json::read(&folder.join(Self::FILE))
    }
}

impl Step for RunSmokeTest {
    const KIND: &str = "smoke";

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
        let (folder, monitor) =
            (tempfile::tempdir_in(job.out)?, JobMonitor { job, initial_state: &|| None });
        let test = self.fit.model.build()?.smoke_test(&self.fit.open(folder.path(), &monitor)?)?;
        let mut outcome = SmokeTestOutcome::default();
        if let (Some(SmokeTest { predictor, warnings }), Some(val)) = (test, &self.fit.val) {
            outcome.warnings = warnings;
            let training = folder.path().join(TRAINING_DIR);
            let audit = audit_rows(&*predictor, val, &training, None, RowBudget::minimal)?;
            let warning =
                |evidence| format!("the module leaks already after one batch: {evidence}");
            outcome.warnings.extend(audit.leak.map(warning));
        }
        json::write(&job.out.join(SmokeTestOutcome::FILE), &outcome)
    }
}
