//! The prompted LLM baseline, which is not trained.
//!
//! The pipeline sends the requests, since they have a budget and rate limits. The predictor here
//! returns a hash of each prompt, so the audit can detect a leak into a prompt without any request.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Document;
use crate::dataset::{Descriptions, Prediction};
use crate::llm::{self, LlmSettings, Prompt, PromptContext, PromptRenderer};
use crate::models::api::{Fit, FitMethod, Model, ModelInput, Needs, Predictor, Saved, predictor};
use crate::models::registry::{ModelSpec, register};
use crate::models::sources::Sources;
use crate::rng;

register!("llm" => Llm);

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
struct Llm(LlmSettings);

impl Model for Llm {
    fn needs(&self) -> Needs {
        let features = self.0.template != "readable";
        let method = if features { FitMethod::Statistics } else { FitMethod::Untrained };
        Needs {
            features,
            descriptions: true,
            candidates: true,
            members: features,
            any_window: true,
            ..method.into()
        }
    }

    /// Limits on spending change no reply.
    fn unkeyed_settings(&self) -> &'static [&'static str] {
        LlmSettings::LIMITS
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        self.0.check()
    }

    fn sources(&self, section: &Document) -> Result<Option<Sources>> {
        if llm::built_in(&self.0.template).is_some() {
            return Ok(None);
        }
        let template = section.get("template");
        let checked = |path| PromptRenderer::new(&read_template(path)?, 0);
        checked(&template.existing_path()?)
            .map_err(|error| template.error(format!("{error:#}")))?;
        let mut sources = Sources::relative_to(&template)?;
        sources.add(&template)?;
        Ok(Some(sources))
    }

    fn fit(&self, _: &Fit) -> Result<()> {
        Ok(())
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        let template = saved_template(&self.0, saved.folder)?;
        let hash =
            |prompt: &Prompt| rng::stable_hash("prompt", &prompt.text) as f32 / u64::MAX as f32;
        Ok(predictor(move |data| {
            let mut hashes = vec![0.5; data.split.rows()];
            for prompt in render(&self.0, &template, data, &Vec::from_iter(data.split.targets()))? {
                hashes[prompt.row] = hash(&prompt);
            }
            Ok(Prediction::binary(hashes))
        }))
    }
}

/// The settings of `spec`, if it is of this kind.
pub fn settings(spec: &ModelSpec) -> Result<Option<LlmSettings>> {
    let parse = || serde_json::from_value(spec.settings.clone().into());
    Ok((spec.kind == "llm").then(parse).transpose()?)
}

fn read_template(template: &Path) -> Result<String> {
    let text = fs::read_to_string(template)
        .with_context(|| format!("cannot read {}", template.display()))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// The prompts for `rows`, from the template of the model saved in `folder`.
pub fn prompts(
    settings: &LlmSettings,
    folder: &Path,
    data: &ModelInput,
    rows: &[usize],
) -> Result<Vec<Prompt>> {
    render(settings, &saved_template(settings, folder)?, data, rows)
}

fn saved_template(settings: &LlmSettings, folder: &Path) -> Result<String> {
    Ok(match llm::built_in(&settings.template) {
        Some(text) => text.to_owned(),
        None => {
            let copies = Sources::in_model(folder)?;
            read_template(
                &copies.copy_of(copies.names.first().context("the model has no template")?),
            )?
        }
    })
}

fn render(
    settings: &LlmSettings,
    template: &str,
    data: &ModelInput,
    rows: &[usize],
) -> Result<Vec<Prompt>> {
    let descriptions = data.vocabulary.descriptions.as_deref().map(Descriptions::open);
    let context = PromptContext {
        split: &data.split,
        names: data.vocabulary.open()?,
        descriptions: descriptions.transpose()?.unwrap_or_default(),
        features: data.features.as_ref(),
    };
    let renderer = PromptRenderer::new(template, settings.history)?;
    rows.iter().map(|&row| renderer.prompt(&context, row)).collect()
}
