//! A language model that is asked in a prompt, and learns nothing.
//!
//! The pipeline does the asking, since that costs money and has limits. What is predicted here is a
//! digest of each prompt, so the audit finds for free whether a prompt depends on what it must not.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Document;
use crate::dataset::Prediction;
use crate::llm::{self, LlmSettings, Prompt, PromptContext, PromptRenderer};
use crate::models::api::{Fit, FitMethod, Model, ModelInput, Needs, Saved};
use crate::models::registry::{ModelSpec, register};
use crate::models::sources::Sources;
use crate::{json, rng};

register!("llm" => Llm);

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
struct Llm(LlmSettings);

impl Model for Llm {
    fn needs(&self) -> Needs {
        let features = self.0.template != "readable";
        let method = if features { FitMethod::Statistics } else { FitMethod::Untrained };
        Needs { features, common_names: true, ..method.into() }
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        self.0.check()
    }

    fn sources(&self, written: &Document) -> Result<Option<Sources>> {
        if llm::built_in(&self.0.template).is_some() {
            return Ok(None);
        }
        let template = written.get("template");
        let checked = |path| PromptRenderer::new(&read(path)?, 0);
        checked(&template.existing_path()?)
            .map_err(|error| template.error(format!("{error:#}")))?;
        let mut sources = Sources::beside(&template)?;
        sources.add(&template)?;
        Ok(Some(sources))
    }

    fn fit(&self, _: &Fit) -> Result<()> {
        Ok(())
    }

    fn predict(&self, saved: &Saved, data: &ModelInput) -> Result<Prediction> {
        let rows = Vec::from_iter(0..data.split.rows());
        let digest =
            |prompt: Prompt| rng::stable_hash("prompt", &prompt.text) as f32 / u64::MAX as f32;
        let prompts = prompts(&self.0, saved.folder, data, &rows)?;
        Ok(Prediction::binary(prompts.into_iter().map(digest).collect()))
    }
}

/// The settings of `spec`, if it is of this kind.
pub fn settings(spec: &ModelSpec) -> Result<Option<LlmSettings>> {
    let parse = || serde_json::from_value(spec.settings.clone().into());
    Ok((spec.kind == "llm").then(parse).transpose()?)
}

fn read(template: &Path) -> Result<String> {
    let text = fs::read_to_string(template)
        .with_context(|| format!("cannot read {}", template.display()))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// The prompts for some rows, by the template that the model in `folder` was made with.
pub fn prompts(
    settings: &LlmSettings,
    folder: &Path,
    data: &ModelInput,
    rows: &[usize],
) -> Result<Vec<Prompt>> {
    let template = match llm::built_in(&settings.template) {
        Some(text) => text.to_owned(),
        None => {
            let copies = Sources::in_model(folder)?;
            read(&copies.copy_of(copies.names.first().context("the model has no template")?))?
        }
    };
    let subject = PromptContext {
        split: &data.split,
        names: data.naming.open()?,
        common_names: data
            .naming
            .common
            .as_deref()
            .map(json::read)
            .transpose()?
            .unwrap_or_default(),
        features: data.features.as_ref(),
    };
    let prompter = PromptRenderer::new(&template, settings.history)?;
    rows.iter().map(|&row| prompter.prompt(&subject, row)).collect()
}
