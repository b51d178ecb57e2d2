//! Carries out a run: its trials on the first seed, then the winner on every seed and fold.

use anyhow::Result;

use super::chain::{Pipeline, Validated};
use super::checkpoint;
use super::config::Config;
use super::experiment::{Experiment, Plan, Run};
use super::search::Search;
use crate::config::Document;
use crate::data::check_columns;
use crate::engine::{Artifact, Stop, fan_out};
use crate::error::require;
use crate::eval::audit::Finding;
use crate::nn::Device;
use crate::sweep;

/// One seed on one fold.
pub struct Repeat {
    pub fold: Option<u16>,
    pub seed: u64,
    pub validated: Validated,
    pub test: Artifact,
}

/// A trial's mean validation score, where that is defined, and what its audits found.
pub struct Tried {
    pub val: Option<f64>,
    pub findings: Vec<Finding>,
}

pub enum State<'a> {
    /// Holds the reason.
    Skipped(String),
    Stopped(Stop),
    Done(&'a Config, Vec<Repeat>),
}

pub struct Execution<'a> {
    pub state: State<'a>,
    /// One for each trial, in a sweep.
    pub trials: Vec<Result<Tried, Stop>>,
    pub winner: Option<usize>,
}

impl Pipeline<'_> {
    /// Fails on whatever is wrong with this machine or the data, before anything is trained.
    pub fn preflight(&self, experiment: &Experiment) -> Result<()> {
        for config in experiment.configs() {
            require_device(&config.source, config.train.device)?;
            let model = config.source.get("model");
            if config.checkpoint.is_some()
                && checkpoint::SIZES.iter().any(|key| model.get(key).is_set())
            {
                self.engine.say(&format!(
                    "{}: the checkpoint's sizes replace those in the config",
                    config.model.kind
                ));
            }
        }
        if experiment.configs().any(|config| config.train.device == Device::Auto) {
            let choice = if Device::Auto.resolve() == Some(Device::Cuda) {
                "cuda"
            } else {
                "cpu, as there is no usable GPU"
            };
            self.engine.say(&format!("train.device = \"auto\" chose {choice}"));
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
        if experiment.configs().any(|config| config.train.device.resolve().is_none()) {
            self.engine
                .say("warning: train.device is \"cuda\", and this machine has no usable GPU");
        }
        Ok(())
    }

    pub fn execute<'a>(&self, experiment: &'a Experiment) -> Vec<Execution<'a>> {
        let runs: Vec<&Run> = experiment.runs.iter().collect();
        fan_out(&runs, |run| {
            let mut execution = Execution {
                state: State::Stopped(Stop::Cancelled),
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
            !executions.iter().any(|run| matches!(run.state, State::Stopped(Stop::NotCached(_)))),
            "this network has not been trained: run `cb train` with the same configs, or give --model DIR"
        );
        Ok(())
    }

    fn misfit(&self, config: &Config) -> Result<Option<&'static str>> {
        Ok(self.dataset(&config.data, config.data.chosen_folds()[0])?.misfit(config.needs))
    }

    fn repeat<'a>(&self, config: &'a Config, name: &str) -> Result<State<'a>> {
        if let Some(reason) = self.misfit(config)? {
            return Ok(State::Skipped(reason.into()));
        }
        let folds = config.data.chosen_folds();
        let pairs: Vec<_> = folds
            .iter()
            .flat_map(|&fold| config.seeds.iter().map(move |&seed| (fold, seed)))
            .collect();
        let repeats = fan_out(&pairs, |&(fold, seed)| {
            let validated = self.validate(config, fold, seed, label(name, config, fold, seed))?;
            Ok(Repeat { fold, seed, test: self.test(config, &validated)?, validated })
        });
        Ok(State::Done(config, all_of(repeats)?))
    }

    fn search<'a>(
        &self,
        search: &'a Search,
        name: &str,
        execution: &mut Execution,
    ) -> Result<State<'a>> {
        let misfits = search
            .trials
            .iter()
            .map(|trial| self.misfit(&trial.config))
            .collect::<Result<Vec<_>>>()?;
        if let Some(reasons) = misfits.iter().copied().collect::<Option<Vec<_>>>() {
            return Ok(State::Skipped(reasons[0].into()));
        }
        let numbered: Vec<_> = search.trials.iter().zip(misfits).enumerate().collect();
        execution.trials = fan_out(&numbered, |&(index, (trial, misfit))| match misfit {
            Some(reason) => Err(Stop::Failed(reason.into())),
            None => Ok(self.attempt(search, &trial.config, &format!("{name} #{}", index + 1))?),
        });

        let stops = || execution.trials.iter().filter_map(|trial| trial.as_ref().err());
        // A winner among some of the trials would depend on which of them had their turn.
        if let Some(stop) =
            stops().find(|stop| matches!(stop, Stop::NotCached(_) | Stop::Cancelled))
        {
            return Err(stop.clone().into());
        }
        let merit =
            |trial: &Result<Tried, Stop>| Some(search.metric.merit(trial.as_ref().ok()?.val?));
        execution.winner = sweep::winner(execution.trials.iter().map(merit));
        match (execution.winner, stops().next()) {
            (Some(winner), _) => self.repeat(&search.trials[winner].config, name),
            (None, Some(stop)) => Err(stop.clone().into()),
            (None, None) => Err(search.written_metric.error(format!(
                "`{}` is undefined for every trial of {name}, so none can be chosen",
                search.metric.name()
            ))),
        }
    }

    fn attempt(&self, search: &Search, config: &Config, name: &str) -> Result<Tried> {
        let seed = config.seeds[0];
        let validate = |&fold: &Option<u16>| {
            self.validate(config, fold, seed, label(name, config, fold, seed))
        };
        let folds = all_of(fan_out(&config.data.chosen_folds(), validate))?;
        let total: Option<f64> =
            folds.iter().map(|fold| Some(fold.val.metrics.get(&search.metric)?.value)).sum();
        Ok(Tried {
            val: total.map(|total| total / folds.len() as f64),
            findings: folds.into_iter().filter_map(|fold| fold.finding).collect(),
        })
    }
}

/// Every result, or else the error that says most: a failure rather than what it cancelled.
fn all_of<T>(mut results: Vec<Result<T>>) -> Result<Vec<T>> {
    let is_cancelled =
        |error: &anyhow::Error| matches!(error.downcast_ref(), Some(Stop::Cancelled));
    if let Some(cause) =
        results.iter().position(|result| result.as_ref().is_err_and(|error| !is_cancelled(error)))
    {
        results.swap(0, cause);
    }
    results.into_iter().collect()
}

/// Names a job by its run, and by its fold and seed where there are several.
fn label(name: &str, config: &Config, fold: Option<u16>, seed: u64) -> String {
    let mut label = name.to_owned();
    if let Some(fold) = fold.filter(|_| config.data.chosen_folds().len() > 1) {
        label += &format!(", fold {fold}");
    }
    if config.seeds.len() > 1 && config.needs.learning.reads_seed() {
        label += &format!(", seed {seed}");
    }
    label
}

/// Fails if `device`, as `source` sets it, is not to be had.
pub(super) fn require_device(source: &Document, device: Device) -> Result<()> {
    let problem = "there is no usable GPU. It takes an NVIDIA driver, and a cb that was built with \
                   LIBTORCH set to a CUDA build; \"auto\" falls back on the CPU";
    source.descend(["train", "device"]).require(device.resolve().is_some(), problem)
}
