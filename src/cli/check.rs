//! `cb check`, which is also `--dry-run`.

use std::fmt::Write;

use anyhow::Result;
use serde_json::Value;

use super::options::{EngineArgs, ExperimentArgs};
use super::print;
use crate::data::Format;
use crate::engine::StepError;
use crate::experiment::{Config, Experiment, Plan};
use crate::llm::UsageEstimate;
use crate::pipeline::{Exit, Pipeline, Quote, State};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    experiment: ExperimentArgs,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let experiment = self.experiment.load()?;
        let engine = EngineArgs::default().open(true)?;
        describe(&Pipeline::new(&engine), &experiment)
    }
}

/// Prints what the runs share, then each run's state and own settings. The engine runs nothing.
pub fn describe(pipeline: &Pipeline, experiment: &Experiment) -> Result<Exit> {
    pipeline.inspect(experiment)?;
    let mut quotes = quotes(experiment)?.into_iter();
    let mut all = experiment.configs().map(lines);
    let first = all.next().unwrap_or_default();
    let shared = all
        .fold(first, |shared, own| shared.into_iter().filter(|line| own.contains(line)).collect());

    let mut text = format!("{} is valid.\n", experiment.name);
    if experiment.configs().any(|config| config.data.format == Format::Simulated) {
        text += "The data is simulated.\n";
    }
    writeln!(text, "\nEvery run:\n{}", shared.concat())?;
    for (run, execution) in experiment.runs.iter().zip(pipeline.execute(experiment)) {
        let state = match execution.state {
            State::Done { .. } => "cached".to_owned(),
            State::Skipped(reason) => format!("skipped ({reason})"),
            State::Stopped(StepError::NotCached(step)) => format!("to run, from its {step} step"),
            State::Stopped(stop) => return Err(stop.into()),
        };
        writeln!(text, "{}: {state}", run.name)?;
        let own = |config| lines(config).into_iter().filter(|line| !shared.contains(line));
        match &run.plan {
            Plan::Skipped(_) => {}
            Plan::Single(config) => text.extend(own(config)),
            Plan::Search(search) => {
                let first = &search.opening[0];
                let swept = |line: &String| {
                    first.params.keys().any(|key| line.starts_with(&format!("  {key} =")))
                };
                text.extend(own(&first.config).filter(|line| !swept(line)));
                let (known, unknown): (Vec<_>, Vec<_>) =
                    execution.trials.iter().partition(|trial| trial.config.is_some());
                let opening = search.opening.iter().filter(|_| known.is_empty());
                let states = known.iter().map(|trial| (&trial.params, trial.outcome.is_ok()));
                for (params, is_cached) in states.chain(opening.map(|trial| (&trial.params, false)))
                {
                    let state = if is_cached { "cached" } else { "to run" };
                    writeln!(text, "  trial {}: {state}", Value::from(params.clone()))?;
                }
                let later = if known.is_empty() {
                    search.size - search.opening.len()
                } else {
                    unknown.len()
                };
                if later > 0 {
                    writeln!(text, "  {later} more trials, chosen by the results of these")?;
                }
            }
        }
        if let Some(quote) = quotes.next().flatten() {
            describe_requests(&quote, &mut text)?;
        }
        text.push('\n');
    }
    print(text.trim_end())?;
    Ok(Exit::Done)
}

/// Prompts need the data, so this alone runs steps, all of them free.
fn quotes(experiment: &Experiment) -> Result<Vec<Option<Quote>>> {
    if experiment.configs().all(|config| config.llm.is_none()) {
        return Ok(Vec::new());
    }
    let engine = EngineArgs::default().open(false)?;
    experiment.runs.iter().map(|run| Pipeline::new(&engine).quote(run)).collect()
}

fn describe_requests(Quote { sample, estimate, cost }: &Quote, text: &mut String) -> Result<()> {
    let UsageEstimate { requests, input_tokens, max_output_tokens } = estimate;
    let cost = cost.map_or("unknown without model.price".into(), |cost| format!("about {cost:.4}"));
    writeln!(text, "\n  A sample prompt:")?;
    sample.lines().try_for_each(|line| writeln!(text, "  | {line}"))?;
    Ok(writeln!(
        text,
        "\n  To send: {requests} requests, with about {input_tokens} input tokens and at most \
         {max_output_tokens} output tokens. Cost: {cost}."
    )?)
}

/// A line for each setting, with where it came from.
fn lines(config: &Config) -> Vec<String> {
    let line = |(key, value): (String, Value)| {
        format!("  {:<46}  # {}\n", format!("{key} = {value}"), config.origin(&key))
    };
    config.settings().into_iter().chain(config.logistics()).map(line).collect()
}
