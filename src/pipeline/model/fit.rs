//! Builds a task's fit step, with all that its model reads and nothing else.

use std::path::PathBuf;

use anyhow::Result;

use super::task::{Task, TrainingStage};
use crate::data::SplitName;
use crate::engine::Engine;
use crate::experiment::checkpoint;
use crate::models::{Choices, Interpreter, Sources};
use crate::nn::Train;
use crate::pipeline::Context;
use crate::pipeline::data::{Dataset, Datasets, InputBuilder, fetch_checkpoint};
use crate::steps::fit::{FitModel, SourceInputs};
use crate::steps::smoke::{RunSmokeTest, SmokeTestOutcome};

/// The step, keyed by what the user's module read in its smoke test too.
pub fn step(
    datasets: &Datasets,
    task: &Task,
    stage: TrainingStage,
    dataset: &Dataset,
) -> Result<FitModel> {
    let smoke_test_reads = smoke_test(datasets, task)?.and_then(|test| test.reads);
    Ok(FitModel { smoke_test_reads, ..untested_step(datasets.context, task, stage, dataset)? })
}

/// Tries the user's module on one batch of the first fold. `None` for any other kind of model.
pub fn smoke_test(datasets: &Datasets, task: &Task) -> Result<Option<SmokeTestOutcome>> {
    if !task.config.needs.python {
        return Ok(None);
    }
    let (context, data) = (datasets.context, &task.config.data);
    let dataset = datasets.get(data, data.chosen_folds()[0])?;
    let mut fit = untested_step(context, task, TrainingStage::default(), &dataset)?;
    // One test serves all folds and seeds, and all the trials that differ only in how they train.
    let Train { batch_size, device, threads, .. } = fit.settings;
    fit.settings = Train { batch_size, device, threads, ..Train::default() };
    fit.seed = 0;
    let label = task.label();
    context
        .engine
        .run_with(&RunSmokeTest { fit }, context.job_options(task.config, &label))
        .map(Some)
}

pub fn untested_step(
    context: Context,
    task: &Task,
    stage: TrainingStage,
    dataset: &Dataset,
) -> Result<FitModel> {
    let (engine, config, method) = (context.engine, task.config, task.config.needs.method);
    let inputs = InputBuilder::for_training(engine, dataset, config.needs)?;

    let mut settings: Train = serde_json::from_value(config.effective_train().into())?;
    settings.init = None;
    if method.reads_setting("device") {
        settings.device = context.device(config);
    }

    // A checkpoint is keyed by its content.
    let mut model = config.model.clone();
    let unkeyed = model.build()?.unkeyed_settings();
    model.settings.retain(|key, _| key != checkpoint::KEY && !unkeyed.contains(&key.as_str()));

    let checkpoint = config.checkpoint.as_ref().map(|path| fetch_checkpoint(engine, path));
    Ok(FitModel {
        model,
        settings,
        seed: if method.reads_seed() { task.seed } else { 0 },
        checkpoint: checkpoint.transpose()?,
        init: config.init.as_ref().map(|model| engine.input(model.files())).transpose()?,
        fixed: Choices::default(),
        sources: config.sources.as_ref().map(|files| source_inputs(engine, files)).transpose()?,
        python: config.host.python().map(Interpreter::installation).transpose()?,
        smoke_test_reads: None,
        train: method.reads_train().then(|| inputs.build(SplitName::Train)).transpose()?,
        val: method.reads_val().then(|| inputs.build(SplitName::Val)).transpose()?,
        target_stats: inputs.target_stats,
        pause_after: stage.pause_after,
        resume_from: stage.resume_from.into(),
    })
}

fn source_inputs(engine: &Engine, Sources { source_dir, names }: &Sources) -> Result<SourceInputs> {
    let input = |name: &PathBuf| Ok((name.clone(), engine.input(&source_dir.join(name))?));
    let files = names.iter().map(input).collect::<Result<_>>()?;
    Ok(SourceInputs { source_dir: source_dir.clone().into(), files })
}
