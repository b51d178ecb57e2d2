//! Writes the prompts for the scored rows, and has a language model answer them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::inputs::{self, FittedModel, SplitInputs};
use crate::dataset::Split;
use crate::engine::{Input, Job, Placement, Step, fingerprint};
use crate::eval::RowSelection;
use crate::json;
use crate::llm::{BatchCompletion, Budget, LlmSettings, Prompt, RequestParams};
use crate::models;

const PROMPTS: &str = "prompts.json";
pub const TALLY: &str = "tally.json";

#[derive(Serialize, Deserialize)]
pub struct Prompts {
    pub model: FittedModel,
    pub rows: SplitInputs,
    pub selection: RowSelection,
}

impl Prompts {
    pub fn open(folder: &Path) -> Result<Vec<Prompt>> {
        json::read(&folder.join(PROMPTS))
    }
}

impl Step for Prompts {
    const KIND: &str = "prompts";

    fn code(&self) -> Vec<&'static str> {
        inputs::code(module_path!(), &self.model.spec)
    }

    fn run(&self, job: &Job) -> Result<()> {
        let settings = &models::llm::settings(&self.model.spec)?.context("not an LLM")?;
        let data = self.rows.open(&self.model.training_dir())?;
        let rows = self.selection.rows(&data.split);
        let prompts = models::llm::prompts(settings, &self.model.folder, &data, &rows)?;
        json::write(&job.out.join(PROMPTS), &prompts)
    }
}

/// Its artifact is a prediction. The replies themselves are kept apart, where `gc` leaves them.
#[derive(Serialize, Deserialize)]
pub struct Ask {
    pub prompts: Input,
    pub split: Input,
    pub call: RequestParams,
    #[serde(skip)]
    pub limits: Limits,
}

/// What decides whether requests are sent, but not what they are.
#[derive(Default)]
pub struct Limits {
    pub settings: LlmSettings,
    pub budget: Arc<Budget>,
    pub cache: PathBuf,
}

impl Step for Ask {
    const KIND: &str = "ask";

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn placement(&self) -> Placement {
        Placement::Waiting
    }

    fn run(&self, job: &Job) -> Result<()> {
        let Limits { settings, budget, cache } = &self.limits;
        let prompts = &Prompts::open(&self.prompts)?;
        let interview = BatchCompletion { settings, params: &self.call, prompts, cache };
        let progress = |done, total| job.progress(done, total);
        let (prediction, tally) = interview.run(&Split::open(&self.split)?, budget, &progress)?;
        prediction.save(job.out)?;
        json::write(&job.out.join(TALLY), &tally)
    }
}
