//! Builds a task's fit step, with all that its model reads and nothing else.

use std::path::PathBuf;

use anyhow::Result;

use super::task::{Task, TrainingStage};
use super::trained::TrainedModel;
use crate::config::Count;
use crate::data::SplitName;
use crate::engine::{Artifact, Engine};
use crate::experiment::checkpoint;
use crate::llm::LlmSettings;
use crate::models::{Interpreter, Needs, Sources, TRAINING_DIR};
use crate::nn::Train;
use crate::pipeline::Context;
use crate::pipeline::data::{Dataset, InputBuilder, fetch_checkpoint};
use crate::steps::fit::{FitModel, SourceInputs};

pub fn step(
    context: Context,
    task: &Task,
    stage: TrainingStage,
    dataset: &Dataset,
) -> Result<FitModel> {
    let (engine, config, method) = (context.engine, task.config, task.config.needs.method);
    let inputs = InputBuilder::for_training(engine, dataset, config.needs)?;

    let mut settings: Train = serde_json::from_value(config.effective_train().into())?;
    if method.reads_setting("device") {
        settings.device = context.device(config);
    }
    settings.epochs = stage.pause_after.map_or(settings.epochs, Count);

    // A checkpoint is keyed by its content, and limits on spending change no reply.
    let mut model = config.model.clone();
    model.settings.remove(checkpoint::KEY);
    if config.llm.is_some() {
        model.settings.retain(|key, _| !LlmSettings::LIMITS.contains(&key.as_str()));
    }

    let checkpoint = config.checkpoint.as_ref().map(|path| fetch_checkpoint(engine, path));
    Ok(FitModel {
        model,
        settings,
        seed: if method.reads_seed() { task.seed } else { 0 },
        checkpoint: checkpoint.transpose()?,
        sources: config.sources.as_ref().map(|files| source_inputs(engine, files)).transpose()?,
        interpreter: config.interpreter.as_ref().map(Interpreter::installation).transpose()?,
        smoke_test_reads: None,
        train: method.reads_train().then(|| inputs.build(SplitName::Train)).transpose()?,
        val: method.reads_val().then(|| inputs.build(SplitName::Val)).transpose()?,
        target_stats: inputs.target_stats,
        resumable: stage.pause_after.is_some(),
        resume_from: stage.resume_from.into(),
    })
}

/// The model that `step` wrote into `artifact`.
pub fn trained_model(step: FitModel, artifact: &Artifact, needs: Needs) -> TrainedModel {
    TrainedModel {
        model: step.into_fitted(artifact.as_input()),
        target_stats: needs.features.then(|| artifact.part(TRAINING_DIR)),
        needs,
        fit_seconds: Some(artifact.seconds()),
    }
}

fn source_inputs(engine: &Engine, Sources { source_dir, names }: &Sources) -> Result<SourceInputs> {
    let input = |name: &PathBuf| Ok((name.clone(), engine.input(&source_dir.join(name))?));
    let files = names.iter().map(input).collect::<Result<_>>()?;
    Ok(SourceInputs { source_dir: source_dir.clone().into(), files })
}
