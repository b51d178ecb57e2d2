//! Applies a fitted model to a split.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::inputs::{self, FittedModel, SplitInputs};
use crate::dataset::Split;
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
        self.model.placement()
    }

    fn memory(&self) -> u64 {
        self.model.memory(&self.rows)
    }

    fn working_dir(&self) -> Option<&Path> {
        self.model.source_dir()
    }

    fn run(&self, job: &Job) -> Result<()> {
        let data = self.rows.open(&self.model.training_dir())?;
        let prediction = self.model.with_predictor(job, |predictor| predictor.predict(&data))?;
        prediction.save(&Split::open(&self.rows.split)?, job.out)
    }
}
