//! Traces what a fitted model expects of some learners, or of all.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::derived_inputs::derive_inputs;
use super::inputs::{JobMonitor, SplitInputs, runs_trained_model};
use crate::dataset::Split;
use crate::engine::{Artifact, Job, Step};
use crate::eval::trace::{ClassTrace, Trace, TraceRequest, TraceSource};
use crate::json;
use crate::models::saved::TrainedModel;

const TRACES: &str = "traces.json";

#[derive(Serialize, Deserialize)]
pub struct TraceLearners {
    pub model: TrainedModel,
    pub rows: SplitInputs,
    pub request: TraceRequest,
    pub learners: Vec<String>,
}

impl Step for TraceLearners {
    const KIND: &str = "trace";
    type Output = Vec<Trace>;

    runs_trained_model!();

    fn run(&self, job: &Job) -> Result<()> {
        write_traced(&self.model, &self.rows, job, |source| {
            let traces = self.learners.iter().map(|learner| source.trace(learner, &self.request));
            traces.collect::<Result<Vec<_>>>()
        })
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        json::read(&artifact.path(TRACES))
    }
}

#[derive(Serialize, Deserialize)]
pub struct TraceClass {
    pub model: TrainedModel,
    pub rows: SplitInputs,
    pub request: TraceRequest,
}

impl Step for TraceClass {
    const KIND: &str = "class";
    type Output = ClassTrace;

    runs_trained_model!();

    fn run(&self, job: &Job) -> Result<()> {
        write_traced(&self.model, &self.rows, job, |source| source.trace_class(&self.request))
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        json::read(&artifact.path(TRACES))
    }
}

fn write_traced<T: Serialize>(
    model: &TrainedModel,
    rows: &SplitInputs,
    job: &Job,
    trace: impl FnOnce(TraceSource) -> Result<T>,
) -> Result<()> {
    let training = model.training_dir();
    let data = rows.open(&training)?;
    let traced = model.with_predictor(job.out, &JobMonitor::new(job), |predictor| {
        let predict = |split: Split| predictor.predict(&derive_inputs(&data, split, &training)?);
        trace(TraceSource {
            split: &data.split,
            names: &data.vocabulary.open()?,
            predict: &predict,
        })
    })?;
    json::write(&job.out.join(TRACES), &traced)
}
