//! Renders an LLM's prompts for the scored rows.

use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::inputs::{self, FittedModel, SplitInputs};
use crate::dataset::Split;
use crate::engine::{Input, Job, Step};
use crate::eval::RowSelection;
use crate::llm::Prompt;
use crate::{json, models};

const PROMPTS: &str = "prompts.json";

#[derive(Serialize, Deserialize)]
pub struct RenderPrompts {
    pub model: FittedModel,
    pub rows: SplitInputs,
    /// The split as it is scored, which `selection` applies to. `rows` may hide its answers.
    pub scored_split: Input,
    pub selection: RowSelection,
}

impl RenderPrompts {
    pub fn open(folder: &Path) -> Result<Vec<Prompt>> {
        json::read(&folder.join(PROMPTS))
    }
}

impl Step for RenderPrompts {
    const KIND: &str = "prompts";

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
}
