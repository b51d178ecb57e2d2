//! `cb check`, which is also `--dry-run`.

use std::fmt::Write;

use anyhow::Result;
use serde_json::Value;

use super::options::{EngineArgs, ExperimentArgs};
use super::print;
use crate::data::Format;
use crate::engine::Stop;
use crate::pipeline::{Config, Exit, Experiment, Fitting, Pipeline, Plan, State};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    experiment: ExperimentArgs,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let experiment = self.experiment.load()?;
        let engine = EngineArgs::default().open(true)?;
        describe(&Pipeline { engine: &engine, fitting: Fitting::Train }, &experiment)
    }
}

/// Prints what the runs share, then each run's state and own settings. The engine runs nothing.
pub fn describe(pipeline: &Pipeline, experiment: &Experiment) -> Result<Exit> {
    pipeline.inspect(experiment)?;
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
            State::Done(..) => "cached".to_owned(),
            State::Skipped(reason) => format!("skipped ({reason})"),
            State::Stopped(Stop::NotCached(step)) => format!("to run, from its {step} step"),
            State::Stopped(stop) => return Err(stop.into()),
        };
        writeln!(text, "{}: {state}", run.name)?;
        let own = |config| lines(config).into_iter().filter(|line| !shared.contains(line));
        match &run.plan {
            Plan::Skipped(_) => {}
            Plan::Single(config) => text.extend(own(config)),
            Plan::Search(search) => {
                let swept = |line: &String| {
                    search.trials[0]
                        .params
                        .keys()
                        .any(|key| line.starts_with(&format!("  {key} =")))
                };
                text.extend(own(&search.trials[0].config).filter(|line| !swept(line)));
                for (trial, outcome) in search
                    .trials
                    .iter()
                    .enumerate()
                    .map(|(index, trial)| (trial, execution.trials.get(index)))
                {
                    let state =
                        if outcome.is_some_and(Result::is_ok) { "cached" } else { "to run" };
                    writeln!(text, "  trial {}: {state}", Value::from(trial.params.clone()))?;
                }
            }
        }
        text.push('\n');
    }
    print(text.trim_end())?;
    Ok(Exit::Done)
}

/// A line for each setting, with where it came from.
fn lines(config: &Config) -> Vec<String> {
    let line = |(key, value): (String, Value)| {
        format!("  {:<46}  # {}\n", format!("{key} = {value}"), config.origin(&key))
    };
    config.settings().into_iter().map(line).collect()
}
