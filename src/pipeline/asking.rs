//! Runs whose predictions are bought from a language model.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::chain::Pipeline;
use super::dataset::Dataset;
use super::task::{Stage, Task, Trained};
use crate::data::SplitName;
use crate::engine::{Input, JobOptions};
use crate::experiment::Config;
use crate::experiment::{Plan, Run};
use crate::llm::{BatchCompletion, Budget, LlmSettings, UsageEstimate};
use crate::steps::ask::{Ask, Limits, Prompts};
use crate::steps::inputs::SplitInputs;

/// A budget for each run, which its trials and folds share.
#[derive(Default)]
pub struct Budgets(Mutex<HashMap<String, Arc<Budget>>>);

/// What a run would ask.
pub struct Quote {
    /// One of its prompts.
    pub sample: String,
    pub estimate: UsageEstimate,
    pub cost: Option<f64>,
}

impl Pipeline<'_> {
    fn prompts(
        &self,
        task: &Task,
        trained: &Trained,
        dataset: &Dataset,
        role: SplitName,
    ) -> Result<(SplitInputs, Input)> {
        let rows = self.rows(dataset, role, trained.needs, trained.population.as_ref())?;
        let step =
            Prompts { model: trained.model.clone(), rows, selection: task.config.eval.clone() };
        let prompts = self.engine.run(&step, &format!("{}, {role}", task.label()))?;
        Ok((step.rows, prompts.as_input()))
    }

    /// The rows, and the prediction for those of them that are scored.
    pub(super) fn ask(
        &self,
        task: &Task,
        settings: &LlmSettings,
        trained: &Trained,
        dataset: &Dataset,
        role: SplitName,
    ) -> Result<(SplitInputs, Input)> {
        let (rows, prompts) = self.prompts(task, trained, dataset, role)?;
        let limits = Limits {
            settings: settings.clone(),
            budget: self.budgets.0.lock().unwrap().entry(task.run.into()).or_default().clone(),
            cache: self.engine.cache().into(),
        };
        let step =
            Ask { prompts, split: rows.split.clone(), call: settings.request_params(), limits };
        Ok((rows, self.engine.run(&step, &format!("{}, {role}", task.label()))?.as_input()))
    }

    /// Makes a run's prompts and sends none. In a sweep these are the trials' that are known
    /// beforehand, and the first stands for the winner.
    pub fn quote(&self, run: &Run) -> Result<Option<Quote>> {
        let parts: Vec<(&Config, SplitName)> = match &run.plan {
            Plan::Skipped(_) => Vec::new(),
            Plan::Single(config) => vec![(config, SplitName::Test)],
            Plan::Search(search) => {
                let trials = search.opening.iter();
                let trials = trials.map(|trial| (&trial.config, SplitName::Val));
                trials.chain([(&search.opening[0].config, SplitName::Test)]).collect()
            }
        };
        let (mut total, mut planned) = (None, HashSet::new());
        for (config, role) in parts {
            let Some(settings) = &config.llm else { continue };
            for fold in config.data.chosen_folds() {
                let task = Task::new(&run.name, config, fold, 0);
                let dataset = self.dataset(&config.data, fold)?;
                let trained =
                    self.fit(&task, Stage::default(), &dataset, JobOptions::new(&run.name))?;
                let (_, folder) = self.prompts(&task, &trained, &dataset, role)?;

                let (prompts, params) = (&Prompts::open(&folder)?, &settings.request_params());
                let own = BatchCompletion { settings, params, prompts, cache: self.engine.cache() }
                    .estimate(&mut planned)?;
                let sample = prompts.get(prompts.len() / 2).map(|prompt| prompt.text.clone());
                let quote = total.get_or_insert(Quote {
                    sample: sample.unwrap_or_default(),
                    estimate: UsageEstimate::default(),
                    cost: Some(0.0),
                });
                let cost =
                    settings.price.map(|price| price.of(own.input_tokens, own.max_output_tokens));
                quote.cost = quote.cost.zip(cost).map(|(before, own)| before + own);
                quote.estimate.requests += own.requests;
                quote.estimate.input_tokens += own.input_tokens;
                quote.estimate.max_output_tokens += own.max_output_tokens;
            }
        }
        Ok(total)
    }
}
