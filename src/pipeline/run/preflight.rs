//! Checks the machine and the data before anything is trained.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::data::check_columns;
use crate::data::query::check_syntax;
use crate::engine::{Engine, StepError, allow_waiting_threads};
use crate::error::bad_input;
use crate::experiment::{Config, Experiment, Run, checkpoint};
use crate::messages::log_failure;
use crate::nn::Device;
use crate::pipeline::context::{require_device, resolve_device};
use crate::pipeline::model::{Models, Task};
use crate::pipeline::parallel::try_fan_out;
use crate::pipeline::{Context, Executor};

/// Fails on a missing device, cluster, interpreter or API key, prepares every data set, and tries the
/// user's modules.
pub fn check(models: &Models, experiment: &Experiment) -> Result<()> {
    experiment.require_valid_data()?;
    require_interpreters(experiment)?;
    let datasets = &models.datasets;
    let Context { engine, executor } = datasets.context;
    llm_destinations(experiment.configs()).iter().for_each(|line| engine.log(line));
    if executor == Executor::Slurm {
        for config in experiment.configs() {
            engine.require_slurm(&config.slurm)?;
            allow_waiting_threads(config.slurm.max_jobs.0);
        }
    }
    for config in experiment.configs() {
        if executor == Executor::Local {
            require_device(&config.source, config.train.device, config.host.python())?;
        }
        if let Some(llm) = config.host.llm() {
            llm.api_key()?;
        }
        let sets_sizes =
            checkpoint::SIZES.iter().any(|key| config.source.descend(["model", key]).is_set());
        if config.checkpoint.is_some() && sets_sizes {
            let kind = &config.model.kind;
            engine.log(&format!("{kind}: the checkpoint's sizes replace those in the config"));
        }
    }
    log_automatic_devices(datasets.context, experiment);
    try_fan_out(&experiment.data_folds(), |&(data, fold)| datasets.get(data, fold))?;
    try_fan_out(&experiment.runs, |run| smoke_test(models, experiment, run)).map(drop)
}

/// A line for each address that prompts and an API key go to.
pub fn llm_destinations<'a>(configs: impl Iterator<Item = &'a Config>) -> BTreeSet<String> {
    let settings = configs.filter_map(|config| config.host.llm());
    settings
        .map(|llm| {
            format!("Prompts and the key in {} go to {}", llm.api_key_variable(), llm.endpoint())
        })
        .collect()
}

fn require_interpreters(experiment: &Experiment) -> Result<()> {
    let mut interpreters = experiment.configs().filter_map(|config| config.host.python());
    interpreters.try_for_each(|interpreter| interpreter.installation().map(drop))
}

/// Tries a run's first config. Settings that do not fit the module are an error, as any bad setting
/// is. A mistake in the module costs only its run, and is shown now if others will take time.
fn smoke_test(models: &Models, experiment: &Experiment, run: &Run) -> Result<()> {
    let Some(config) = run.configs().next() else { return Ok(()) };
    let (engine, label) = (models.context().engine, &run.label);
    let task = Task::new(run, config, config.data.chosen_folds()[0], config.seeds[0]);
    match models.smoke_test(&task).map_err(StepError::from) {
        Ok(warnings) => {
            warnings.iter().for_each(|warning| engine.log(&format!("warning: {label}: {warning}")));
        }
        Err(StepError::BadInput(problem)) => return Err(bad_input!("{label}: {problem}")),
        Err(StepError::Failed(problem)) if experiment.runs.len() > 1 => {
            log_failure(label, &problem, |line| engine.log(line));
        }
        Err(_) => {}
    }
    Ok(())
}

/// The checks of a dry run, which reads no rows. A missing column is an error. A missing GPU or API
/// key is only a warning, since the run may be meant for another machine.
pub fn check_dry_run(engine: &Engine, experiment: &Experiment) -> Result<()> {
    for (data, _) in experiment.data_folds() {
        if let Some(query) = &data.query {
            check_syntax(query)?;
            continue;
        }
        let files = data.files().into_iter().filter(|(_, file)| file.is_file());
        for ((_, file), mapping) in files.zip(data.columns.iter().cycle()) {
            check_columns(&file, mapping)?;
        }
    }
    require_interpreters(experiment)?;
    let missing_keys = experiment.configs().filter_map(|config| config.host.llm()?.api_key().err());
    for problem in missing_keys.map(|error| error.to_string()).collect::<BTreeSet<_>>() {
        engine.log(&format!("warning: {problem}"));
    }
    let device = |config: &Config| resolve_device(config.train.device, config.host.python());
    if experiment.configs().any(|config| device(config).is_none()) {
        engine.log("warning: train.device is \"cuda\", and this machine has no usable GPU");
    }
    Ok(())
}

fn log_automatic_devices(context: Context, experiment: &Experiment) {
    let automatic = experiment.configs().filter(|config| config.train.device == Device::Auto);
    let choice = |config| match (context.device(config), context.executor) {
        (Device::Cuda, _) => "cuda",
        (_, Executor::Local) => "cpu, as there is no usable GPU",
        (_, Executor::Slurm) => "cpu where `slurm.gpus` asks for none",
    };
    for choice in automatic.map(choice).collect::<BTreeSet<_>>() {
        context.engine.log(&format!("train.device = \"auto\" chose {choice}"));
    }
}
