//! What computes a model's predictions.

use std::path::Path;

use anyhow::Result;

use crate::llm::LlmSettings;
use crate::models::{self, Interpreter, ModelSpec};

#[derive(Clone, Debug)]
pub enum Host {
    /// `cb` itself, or a program that it starts for each call.
    Cb,
    /// The user's Python, which is slow to start.
    Python(Interpreter),
    /// A prompted LLM, whose requests cost money.
    Llm(Box<LlmSettings>),
}

impl Host {
    /// `source_dir` is that of the model's sources.
    pub fn of(spec: &ModelSpec, source_dir: Option<&Path>) -> Result<Self> {
        if let Some(settings) = models::llm::settings(spec)? {
            return Ok(Self::Llm(settings.into()));
        }
        Ok(spec.build()?.interpreter(source_dir).map_or(Self::Cb, Self::Python))
    }

    /// Whether a prediction that no table needs may be made all the same.
    pub fn is_free(&self) -> bool {
        !matches!(self, Self::Llm(_))
    }

    pub fn python(&self) -> Option<&Interpreter> {
        if let Self::Python(interpreter) = self { Some(interpreter) } else { None }
    }

    pub fn llm(&self) -> Option<&LlmSettings> {
        if let Self::Llm(settings) = self { Some(settings) } else { None }
    }
}
