//! Traces what a fitted model expects of some learners.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::derived_inputs::derive_inputs;
use super::inputs::{self, FittedModel, SplitInputs};
use crate::dataset::Split;
use crate::engine::{Job, Placement, Step};
use crate::eval::trace::{TraceRequest, TraceSource};
use crate::json;

pub const TRACES: &str = "traces.json";

#[derive(Serialize, Deserialize)]
pub struct TraceLearners {
    pub model: FittedModel,
    pub rows: SplitInputs,
    pub request: TraceRequest,
}

impl Step for TraceLearners {
    const KIND: &str = "trace";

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
        let training = self.model.training_dir();
        let data = self.rows.open(&training)?;
        let traces = self.model.with_predictor(job, |predictor| {
            let predict = |split: Split, images: &[u32]| {
                predictor.predict(&derive_inputs(&data, split, images, &training)?)
            };
            let source = TraceSource {
                split: &data.split,
                names: &data.vocabulary.open()?,
                predict: &predict,
            };
            let learners = self.request.learners.iter();
            learners.map(|learner| source.trace(learner, &self.request)).collect::<Result<Vec<_>>>()
        })?;
        json::write(&job.out.join(TRACES), &traces)
    }
}
