//! Predictions from a prompted LLM, whose requests cost money.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::evaluate::{Evaluate, ModelOnData, Predicted};
use crate::data::SplitName;
use crate::engine::StepError;
use crate::eval::RowSelection;
use crate::eval::audit::AuditOutcome;
use crate::llm::{BatchCompletion, Budget, LlmSettings, UsageEstimate};
use crate::steps::ask::{QueryLlm, RequestLimits};
use crate::steps::audit::AuditModel;
use crate::steps::prompts::{Prompts, RenderPrompts};

/// One budget for each run, shared by its trials and folds.
#[derive(Default)]
pub struct Budgets(Mutex<HashMap<String, Arc<Budget>>>);

impl Budgets {
    pub fn of(&self, run: &str) -> Arc<Budget> {
        self.0.lock().unwrap().entry(run.into()).or_default().clone()
    }
}

pub struct ByPrompts<'a> {
    pub settings: &'a LlmSettings,
    /// Only the rows that are scored get a prompt.
    pub selection: &'a RowSelection,
    pub budget: Arc<Budget>,
}

impl ByPrompts<'_> {
    fn render(&self, on: ModelOnData, split: SplitName) -> Result<Prompts> {
        let (scored_split, selection) = (on.dataset.split(split), self.selection.clone());
        on.run(split, |model, rows| RenderPrompts { model, rows, scored_split, selection })
    }
}

impl Evaluate for ByPrompts<'_> {
    /// Sends the prompts that have no cached reply, unless they fail their audit.
    fn predict(&self, on: ModelOnData, split: SplitName) -> Result<Predicted> {
        for split in [SplitName::Val, split] {
            if let Some(evidence) = self.audit(on, split)?.leak {
                return Err(
                    StepError::Leaks(format!("no request was sent, since {evidence}")).into()
                );
            }
        }
        let step = QueryLlm {
            prompts: self.render(on, split)?,
            split: on.dataset.split(split),
            params: self.settings.request_params(),
            limits: RequestLimits {
                settings: self.settings.clone(),
                budget: self.budget.clone(),
                cache: on.engine.cache().into(),
            },
        };
        let label = format!("{}, {split}", on.options.subject);
        let (prediction, replies) = on.engine.run(&step, &label)?;
        for adjustment in &replies.adjustments {
            on.engine.log(&format!("warning: {label}: {adjustment}"));
        }
        Ok(Predicted { prediction, replies: Some(replies), cpu_seconds: None })
    }

    /// It compares the prompts, and sends none.
    fn audit_one_step(&self, on: ModelOnData, split: SplitName) -> Result<AuditOutcome> {
        on.run(split, |model, rows| AuditModel { model, rows, prediction: None })
    }
}

/// What a run would send, and what that would cost.
pub struct CostEstimate {
    pub sample_prompt: Option<String>,
    pub usage: UsageEstimate,
    /// `None` if a price is not set.
    pub cost: Option<f64>,
    /// The requests counted so far, since a repeated one is sent only once.
    counted: HashSet<String>,
}

impl CostEstimate {
    pub(super) fn new() -> Self {
        let usage = UsageEstimate::default();
        Self { sample_prompt: None, usage, cost: Some(0.0), counted: HashSet::new() }
    }

    pub(super) fn add(&mut self, llm: &ByPrompts, on: ModelOnData, split: SplitName) -> Result<()> {
        let (settings, prompts) = (llm.settings, &llm.render(on, split)?.read()?);
        let (params, cache) = (&settings.request_params(), on.engine.cache());
        let UsageEstimate { requests, input_tokens, max_output_tokens } =
            BatchCompletion { settings, params, prompts, cache }.estimate(&mut self.counted)?;
        if self.sample_prompt.is_none() {
            self.sample_prompt = prompts.get(prompts.len() / 2).map(|prompt| prompt.text.clone());
        }
        let cost = settings.price.map(|price| price.of(input_tokens, max_output_tokens));
        self.cost = self.cost.zip(cost).map(|(total, cost)| total + cost);
        self.usage.requests += requests;
        self.usage.input_tokens += input_tokens;
        self.usage.max_output_tokens += max_output_tokens;
        Ok(())
    }
}
