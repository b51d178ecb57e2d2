//! Checks the machine and the data before anything is trained.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::data::check_columns;
use crate::data::query::check_syntax;
use crate::engine::Engine;
use crate::experiment::{Experiment, checkpoint};
use crate::nn::Device;
use crate::pipeline::context::require_device;
use crate::pipeline::parallel::try_fan_out;
use crate::pipeline::{Context, Datasets, Executor};

/// Fails on a missing device, cluster or API key, and prepares every data set.
pub fn check(datasets: &Datasets, experiment: &Experiment) -> Result<()> {
    experiment.require_valid_data()?;
    let Context { engine, executor } = datasets.context;
    if executor == Executor::Slurm {
        engine.require_slurm()?;
    }
    for config in experiment.configs() {
        if executor == Executor::Local {
            require_device(&config.source, config.train.device)?;
        }
        if let Some(llm) = &config.llm {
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
    try_fan_out(&experiment.data_folds(), |&(data, fold)| datasets.get(data, fold)).map(drop)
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
    let missing_keys =
        experiment.configs().filter_map(|config| config.llm.as_ref()?.api_key().err());
    for problem in missing_keys.map(|error| error.to_string()).collect::<BTreeSet<_>>() {
        engine.log(&format!("warning: {problem}"));
    }
    if experiment.configs().any(|config| config.train.device.resolve().is_none()) {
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
