//! Carries out a run: its trials on the first seed, then the winner on every seed and fold.

use std::collections::BTreeSet;

use anyhow::Result;

use super::chain::{Executor, Pipeline};
use super::task::{Stage, Task, Validated};
use super::trials::Tried;
use crate::config::Document;
use crate::data::check_columns;
use crate::engine::{Artifact, Input, StepError, fan_out};
use crate::error::require;
use crate::experiment::Config;
use crate::experiment::Search;
use crate::experiment::checkpoint;
use crate::experiment::{Experiment, Plan};
use crate::nn::Device;
use crate::steps::score::Scores;
use crate::sweep;

/// One seed on one fold.
pub struct Repeat {
    pub fold: Option<u16>,
    pub seed: u64,
    pub validated: Validated,
    pub prediction: Input,
    /// Its scores.
    pub test: Artifact,
}

pub enum State {
    /// Holds the reason.
    Skipped(String),
    Stopped(StepError),
    Done {
        config: Box<Config>,
        repeats: Vec<Repeat>,
        analysis: Artifact,
    },
}

pub struct Execution {
    pub state: State,
    /// One for each trial, in a sweep.
    pub trials: Vec<Tried>,
    pub winner: Option<usize>,
}

impl Pipeline<'_> {
    /// Fails on whatever is wrong with this machine or the data, before anything is trained.
    pub fn preflight(&self, experiment: &Experiment) -> Result<()> {
        if self.executor == Executor::Slurm {
            self.engine.require_slurm()?;
        }
        for config in experiment.configs() {
            if self.executor == Executor::Local {
                require_device(&config.source, config.train.device)?;
            }
            config.llm.iter().try_for_each(|llm| llm.api_key().map(drop))?;
            let model = config.source.get("model");
            if config.checkpoint.is_some()
                && checkpoint::SIZES.iter().any(|key| model.get(key).is_set())
            {
                self.engine.log(&format!(
                    "{}: the checkpoint's sizes replace those in the config",
                    config.model.kind
                ));
            }
        }
        let automatic = experiment.configs().filter(|config| config.train.device == Device::Auto);
        let choice = |config| match (self.device(config), self.executor) {
            (Device::Cuda, _) => "cuda",
            (_, Executor::Local) => "cpu, as there is no usable GPU",
            (_, Executor::Slurm) => "cpu where `slurm.gpus` asks for none",
        };
        for choice in automatic.map(choice).collect::<BTreeSet<_>>() {
            self.engine.log(&format!("train.device = \"auto\" chose {choice}"));
        }
        let sources = experiment.sources();
        all_of(fan_out(&sources, |(data, fold)| self.dataset(data, *fold))).map(drop)
    }

    /// What a dry run can tell without reading any rows: missing columns fail, and a missing GPU
    /// is only remarked on, since the run may be meant for another machine.
    pub fn inspect(&self, experiment: &Experiment) -> Result<()> {
        for (data, _) in experiment.sources() {
            let files = data.files().into_iter().filter(|(_, file)| file.is_file());
            for ((_, file), mapping) in files.zip(data.columns.iter().cycle()) {
                check_columns(&file, mapping)?;
            }
        }
        let keyless =
            experiment.configs().filter_map(|config| config.llm.as_ref()?.api_key().err());
        for problem in keyless.map(|error| error.to_string()).collect::<BTreeSet<_>>() {
            self.engine.log(&format!("warning: {problem}"));
        }
        if experiment.configs().any(|config| config.train.device.resolve().is_none()) {
            self.engine
                .log("warning: train.device is \"cuda\", and this machine has no usable GPU");
        }
        Ok(())
    }

    pub fn execute(&self, experiment: &Experiment) -> Vec<Execution> {
        fan_out(&experiment.runs, |run| {
            let mut execution = Execution {
                state: State::Stopped(StepError::Cancelled),
                trials: Vec::new(),
                winner: None,
            };
            let outcome = match &run.plan {
                Plan::Skipped(reason) => Ok(State::Skipped(reason.clone())),
                Plan::Single(config) => self.repeat(config, &run.name),
                Plan::Search(search) => self.search(search, &run.name, &mut execution),
            };
            execution.state = outcome.unwrap_or_else(|error| State::Stopped(error.into()));
            execution
        })
    }

    /// Fails if a network was wanted from the cache and is not there, which leaves nothing to report.
    pub fn refuse_untrained(&self, executions: &[Execution]) -> Result<()> {
        require!(
            !executions
                .iter()
                .any(|run| matches!(run.state, State::Stopped(StepError::NotCached(_)))),
            "this network has not been trained: run `cb train` with the same configs, or give --model DIR"
        );
        Ok(())
    }

    pub(super) fn misfit(&self, config: &Config) -> Result<Option<&'static str>> {
        Ok(self.dataset(&config.data, config.data.chosen_folds()[0])?.misfit(config.needs))
    }

    fn repeat(&self, config: &Config, run: &str) -> Result<State> {
        if let Some(reason) = self.misfit(config)? {
            return Ok(State::Skipped(reason.into()));
        }
        let folds = config.data.chosen_folds();
        let pairs: Vec<_> = folds
            .iter()
            .flat_map(|&fold| config.seeds.iter().map(move |&seed| (fold, seed)))
            .collect();
        let repeats = fan_out(&pairs, |&(fold, seed)| {
            let task = Task::new(run, config, fold, seed);
            let entry = self.enter(&task);
            let attempt = || {
                let task = Task { listener: &|event| entry.hear(event), ..task };
                let validated = self.validate(&task, Stage::default())?;
                let (prediction, test) = self.test(&task, &validated)?;
                entry.finish(&validated, Some(&Scores::open(&test.path(""))?), false);
                Ok(Repeat { fold, seed, validated, prediction, test })
            };
            attempt().inspect_err(|error| entry.fail(error))
        });
        let repeats = all_of(repeats)?;
        let analysis = self.analyse(&repeats, &config.eval, run)?;
        Ok(State::Done { config: config.clone().into(), repeats, analysis })
    }

    fn search(&self, search: &Search, run: &str, execution: &mut Execution) -> Result<State> {
        let misfits = search.opening.iter().map(|trial| self.misfit(&trial.config));
        if let Some(reasons) = misfits.collect::<Result<Option<Vec<_>>>>()? {
            return Ok(State::Skipped(reasons[0].into()));
        }
        execution.trials = self.try_all(search, run);
        let stops = || execution.trials.iter().filter_map(|trial| trial.outcome.as_ref().err());
        // A winner among some of the trials would depend on which of them had their turn.
        if let Some(stop) = stops().find(|stop| stop.is_inconclusive()) {
            return Err(stop.clone().into());
        }
        execution.winner =
            sweep::winner(execution.trials.iter().map(|trial| trial.objective(search)));
        let winner = execution.winner.and_then(|index| execution.trials[index].config.as_ref());
        match (winner, stops().next()) {
            (Some(config), _) => self.repeat(config, run),
            (None, Some(stop)) => Err(stop.clone().into()),
            (None, None) => Err(search.written_metric.error(format!(
                "`{}` is undefined for every trial of {run}, so none can be chosen",
                search.metric.name()
            ))),
        }
    }
}

/// Every result, or else the error that says most: a failure rather than what it cancelled.
pub(super) fn all_of<T>(mut results: Vec<Result<T>>) -> Result<Vec<T>> {
    let is_cancelled =
        |error: &anyhow::Error| matches!(error.downcast_ref(), Some(StepError::Cancelled));
    if let Some(cause) =
        results.iter().position(|result| result.as_ref().is_err_and(|error| !is_cancelled(error)))
    {
        results.swap(0, cause);
    }
    results.into_iter().collect()
}

/// Fails if `device`, as `source` sets it, is not to be had.
pub(super) fn require_device(source: &Document, device: Device) -> Result<()> {
    let problem = "there is no usable GPU. It takes an NVIDIA driver, and a cb that was built with \
                   LIBTORCH set to a CUDA build; \"auto\" falls back on the CPU";
    source.descend(["train", "device"]).require(device.resolve().is_some(), problem)
}
