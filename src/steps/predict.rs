//! Applies a fitted model to a split.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::inputs::{self, FittedModel, SplitInputs};
use crate::engine::{Job, Placement, Step};

#[derive(Serialize, Deserialize)]
pub struct Predict {
    pub model: FittedModel,
    pub rows: SplitInputs,
}

impl Step for Predict {
    const KIND: &str = "predict";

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
        let data = self.rows.open(&self.model.training_dir())?;
        self.model.with_predictor(job, |predictor| predictor.predict(&data))?.save(job.out)
    }
}
