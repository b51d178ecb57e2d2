//! Traces what a fitted model expects of some learners.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::derived_inputs::derive_inputs;
use super::inputs::{JobMonitor, SplitInputs, runs_trained_model};
use crate::dataset::Split;
use crate::engine::{Artifact, Job, Step};
use crate::eval::trace::{Trace, TraceRequest, TraceSource};
use crate::json;
use crate::models::saved::TrainedModel;

const TRACES: &str = "traces.json";

#[derive(Serialize, Deserialize)]
pub struct TraceLearners {
    pub model: TrainedModel,
    pub rows: SplitInputs,
    pub request: TraceRequest,
}

impl Step for TraceLearners {
    const KIND: &str = "trace";
    type Output = Vec<Trace>;

    runs_trained_model!();

    fn run(&self, job: &Job) -> Result<()> {
        let training = self.model.training_dir();
        let data = self.rows.open(&training)?;
        let traces = self.model.with_predictor(job.out, &JobMonitor::new(job), |predictor| {
            let predict =
                |split: Split| predictor.predict(&derive_inputs(&data, split, &training)?);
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

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        json::read(&artifact.path(TRACES))
    }
}
