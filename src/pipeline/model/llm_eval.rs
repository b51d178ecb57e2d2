//! Predictions from a prompted LLM, whose requests cost money.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::evaluate::Evaluator;
use super::task::Task;
use crate::data::SplitName;
use crate::engine::Input;
use crate::json;
use crate::llm::{BatchCompletion, Budget, LlmSettings, ReplyCounts, UsageEstimate};
use crate::steps::ask::{QueryLlm, REPLY_COUNTS, RequestLimits};
use crate::steps::prompts::RenderPrompts;

/// One budget for each run, shared by its trials and folds.
#[derive(Default)]
pub struct Budgets(Mutex<HashMap<String, Arc<Budget>>>);

impl Budgets {
    pub fn of(&self, run: &str) -> Arc<Budget> {
        self.0.lock().unwrap().entry(run.into()).or_default().clone()
    }
}

/// The prompts for the scored rows of one split.
pub struct SplitPrompts<'a> {
    evaluator: &'a Evaluator<'a>,
    split: SplitName,
    label: String,
    prompts: Input,
}

impl<'a> SplitPrompts<'a> {
    pub fn render(evaluator: &'a Evaluator, task: &Task, split: SplitName) -> Result<Self> {
        let Evaluator { engine, trained, dataset, .. } = *evaluator;
        let step = RenderPrompts {
            model: trained.model.clone(),
            rows: evaluator.inputs(split)?,
            scored_split: dataset.split(split),
            selection: task.config.eval.clone(),
        };
        let label = format!("{}, {split}", task.label());
        Ok(Self { evaluator, split, prompts: engine.run(&step, &label)?.as_input(), label })
    }

    /// Sends the prompts that have no cached reply, and returns the prediction.
    pub fn send(self, settings: &LlmSettings, budget: Arc<Budget>) -> Result<Input> {
        let Evaluator { engine, dataset, .. } = self.evaluator;
        let step = QueryLlm {
            prompts: self.prompts,
            split: dataset.split(self.split),
            params: settings.request_params(),
            limits: RequestLimits {
                settings: settings.clone(),
                budget,
                cache: engine.cache().into(),
            },
        };
        let prediction = engine.run(&step, &self.label)?.as_input();
        for adjustment in json::read::<ReplyCounts>(&prediction.join(REPLY_COUNTS))?.adjustments {
            engine.log(&format!("warning: {}: {adjustment}", self.label));
        }
        Ok(prediction)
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

    pub(super) fn add(&mut self, rendered: &SplitPrompts, settings: &LlmSettings) -> Result<()> {
        let prompts = &RenderPrompts::open(&rendered.prompts)?;
        let (params, cache) = (&settings.request_params(), rendered.evaluator.engine.cache());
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
