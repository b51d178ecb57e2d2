//! Sends prompts to an LLM, and turns its replies into a prediction.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::prompts::Prompts;
use crate::dataset::Split;
use crate::engine::{Artifact, Input, Job, Placement, Step, fingerprint};
use crate::json;
use crate::llm::{BatchCompletion, Budget, LlmSettings, ReplyCounts, RequestParams};

const REPLY_COUNTS: &str = "reply_counts.json";

/// The replies themselves are cached outside the artifact, where `cb cache gc` keeps them.
#[derive(Serialize, Deserialize)]
pub struct QueryLlm {
    pub prompts: Prompts,
    pub split: Input,
    pub params: RequestParams,
    #[serde(skip)]
    pub limits: RequestLimits,
}

/// What decides whether requests are sent, but not their content. It is not part of the key.
#[derive(Default)]
pub struct RequestLimits {
    pub settings: LlmSettings,
    pub budget: Arc<Budget>,
    pub cache: PathBuf,
}

impl Step for QueryLlm {
    const KIND: &str = "ask";
    type Output = (Input, ReplyCounts);

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn placement(&self) -> Placement {
        Placement::Waiting
    }

    fn run(&self, job: &Job) -> Result<()> {
        let RequestLimits { settings, budget, cache } = &self.limits;
        let prompts = &self.prompts.read()?;
        let batch = BatchCompletion { settings, params: &self.params, prompts, cache };
        let progress = |done, total| job.progress(done, total);
        let split = Split::open(&self.split)?;
        let (prediction, counts) = batch.run(&split, budget, &progress)?;
        prediction.save(&split, job.out)?;
        json::write(&job.out.join(REPLY_COUNTS), &counts)
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        Ok((artifact.as_input(), json::read(&artifact.path(REPLY_COUNTS))?))
    }
}
