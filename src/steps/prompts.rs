//! Renders an LLM's prompts for the scored rows.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::inputs::{self, SplitInputs};
use crate::dataset::Split;
use crate::engine::{Artifact, Input, Job, Step};
use crate::eval::RowSelection;
use crate::llm::Prompt;
use crate::models::saved::TrainedModel;
use crate::{json, models};

const PROMPTS: &str = "prompts.json";

#[derive(Serialize, Deserialize)]
pub struct RenderPrompts {
    pub model: TrainedModel,
    pub rows: SplitInputs,
    /// The split as it is scored, which `selection` applies to. `rows` may hide its answers.
    pub scored_split: Input,
    pub selection: RowSelection,
}

#[derive(Serialize, Deserialize)]
pub struct Prompts(Input);

impl Prompts {
    pub fn read(&self) -> Result<Vec<Prompt>> {
        json::read(&self.0)
    }
}

impl Step for RenderPrompts {
    const KIND: &str = "prompts";
    type Output = Prompts;

    fn code(&self) -> Vec<&'static str> {
        inputs::code(module_path!(), &self.model.spec)
    }

    fn run(&self, job: &Job) -> Result<()> {
        let settings = &models::llm::settings(&self.model.spec)?.context("not an LLM")?;
        let data = self.rows.open(&self.model.training_dir())?;
        let rows = self.selection.rows(&Split::open(&self.scored_split)?);
        let prompts = models::llm::prompts(settings, &self.model.folder, &data, &rows)?;
        json::write(&job.out.join(PROMPTS), &prompts)
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        Ok(Prompts(artifact.part(PROMPTS)))
    }
}
