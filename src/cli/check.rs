//! `cb check`, which is also `--dry-run`.

use std::fmt::Write;

use anyhow::Result;
use serde_json::Value;

use super::datasets::for_each_dataset;
use super::options::{EngineArgs, ExperimentArgs};
use crate::data::Format;
use crate::engine::{Engine, StepError};
use crate::experiment::{Config, Experiment, Plan, SweepPlan};
use crate::llm::UsageEstimate;
use crate::messages::print;
use crate::pipeline::model::{CostEstimate, ModelSource};
use crate::pipeline::results::LastRun;
use crate::pipeline::run::{RunState, TrialRun, preflight};
use crate::pipeline::{Context, Datasets, Exit, Models, Runner};
use crate::plural::count;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    experiment: ExperimentArgs,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let experiments = self.experiment.load()?;
        describe(&local_models(&EngineArgs::default().open(true)?), &experiments)
    }
}

fn local_models(engine: &Engine) -> Models<'_> {
    Models::new(Datasets::new(Context::local(engine)), ModelSource::Train)
}

/// Describes the runs on each data set. The engine of `models` must be in dry-run mode.
pub fn describe(models: &Models, experiments: &[Experiment]) -> Result<Exit> {
    let mut separator = "";
    for_each_dataset(experiments, |experiment| {
        let text = description(models, experiment)?;
        print(format!("{}{}", std::mem::replace(&mut separator, "\n"), text.trim_end()))
    })?;
    Ok(Exit::Done)
}

/// The settings that the runs share, then each run's state and own settings.
fn description(models: &Models, experiment: &Experiment) -> Result<String> {
    preflight::check_dry_run(models.context().engine, experiment)?;
    let mut estimates = cost_estimates(experiment)?.into_iter();
    let common = |shared: Vec<String>, own: Vec<String>| {
        shared.into_iter().filter(|line| own.contains(line)).collect()
    };
    let shared = experiment.configs().map(setting_lines).reduce(common).unwrap_or_default();
    let own_lines =
        |config| setting_lines(config).into_iter().filter(|line| !shared.contains(line));

    let mut text = format!("{} is valid.\n", experiment.title());
    if experiment.configs().any(|config| config.data.format == Format::Simulated) {
        text += "The data is simulated.\n";
    }
    writeln!(text, "\nEvery run:\n{}", shared.concat())?;
    let outcomes = Runner { models, tracker: None }.execute(experiment);
    for (run, outcome) in experiment.runs.iter().zip(outcomes) {
        let mut changes = Vec::new();
        if outcome.errors().any(|error| matches!(error, StepError::NotCached(_))) {
            changes = LastRun::changes(models.context().engine, experiment, run)?;
        }
        let state = match outcome.state {
            RunState::Finished(run) if matches!(run.refitted, Some(Err(_))) => {
                "cached, but for its refit".to_owned()
            }
            RunState::Finished(_) => "cached".to_owned(),
            RunState::Skipped { reason } => format!("skipped ({reason})"),
            RunState::Failed(StepError::NotCached(step)) => format!("to run, from its {step} step"),
            RunState::Failed(error) => return Err(error.into()),
        };
        writeln!(text, "{}: {state}", run.name)?;
        text.extend(changes.iter().map(|change| format!("  since it last ran, {change}\n")));
        match &run.plan {
            Plan::Skipped(_) => {}
            Plan::Single(config) => text.extend(own_lines(config)),
            Plan::Sweep(sweep) => {
                let first = &sweep.initial_trials[0];
                let is_swept = |line: &String| {
                    first.params.keys().any(|key| line.starts_with(&format!("  {key} =")))
                };
                text.extend(own_lines(&first.config).filter(|line| !is_swept(line)));
                describe_trials(sweep, &outcome.trials, &mut text)?;
            }
        }
        if let Some(estimate) = estimates.next().flatten() {
            describe_requests(&estimate, &mut text)?;
            text.extend(
                preflight::llm_destinations(run.configs()).iter().map(|line| format!("  {line}\n")),
            );
        }
        text.push('\n');
    }
    Ok(text)
}

fn describe_trials(sweep: &SweepPlan, trials: &[TrialRun], text: &mut String) -> Result<()> {
    let suggested = trials.iter().filter(|trial| trial.config.is_some());
    let mut known = Vec::from_iter(suggested.map(|trial| (&trial.params, trial.result.is_ok())));
    let mut total = trials.len();
    // No trial is attempted if the data is not cached yet.
    if known.is_empty() {
        known.extend(sweep.initial_trials.iter().map(|trial| (&trial.params, false)));
        total = sweep.max_trials;
    }
    for &(params, is_cached) in &known {
        let state = if is_cached { "cached" } else { "to run" };
        writeln!(text, "  trial {}: {state}", Value::from(params.clone()))?;
    }
    if total > known.len() {
        writeln!(
            text,
            "  {}, chosen by the results of these",
            count(total - known.len(), "more trial")
        )?;
    }
    Ok(())
}

/// Prompts need the data, so this runs steps even in a dry run. None of them sends a request.
fn cost_estimates(experiment: &Experiment) -> Result<Vec<Option<CostEstimate>>> {
    if experiment.configs().all(|config| config.host.is_free()) {
        return Ok(Vec::new());
    }
    let engine = EngineArgs::default().open(false)?;
    let models = local_models(&engine);
    experiment.runs.iter().map(|run| models.estimate_cost(run)).collect()
}

fn describe_requests(estimate: &CostEstimate, text: &mut String) -> Result<()> {
    let CostEstimate { sample_prompt, usage, cost, .. } = estimate;
    let UsageEstimate { requests, input_tokens, max_output_tokens } = usage;
    let cost = cost.map_or("unknown without model.price".into(), |cost| format!("about {cost:.4}"));
    writeln!(text, "\n  A sample prompt:")?;
    for line in sample_prompt.iter().flat_map(|prompt| prompt.lines()) {
        writeln!(text, "  | {line}")?;
    }
    Ok(writeln!(
        text,
        "\n  To send: {requests} requests, with about {input_tokens} input tokens and at most \
         {max_output_tokens} output tokens. Cost: {cost}."
    )?)
}

/// A line for each setting, with its origin.
fn setting_lines(config: &Config) -> Vec<String> {
    let line = |(key, value): (String, Value)| {
        format!("  {:<46}  # {}\n", format!("{key} = {value}"), config.origin(&key))
    };
    config.settings().into_iter().chain(config.operational_settings()).map(line).collect()
}
