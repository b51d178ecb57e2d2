//! Tries the user's module before it is fitted.

use anyhow::Result;

use super::fit;
use super::task::{Task, TrainingStage};
use crate::engine::Artifact;
use crate::nn::Train;
use crate::pipeline::Context;
use crate::pipeline::data::Dataset;
use crate::steps::smoke_test::RunSmokeTest;

/// `None` for a model that does not run in the user's Python.
pub fn run(context: Context, task: &Task, dataset: &Dataset) -> Result<Option<Artifact>> {
    if task.config.interpreter.is_none() {
        return Ok(None);
    }
    let mut fit = fit::step(context, task, TrainingStage::default(), dataset)?;
    // One test serves all seeds, and all the trials that differ only in how they train.
    let Train { batch_size, device, threads, .. } = fit.settings;
    (fit.settings, fit.seed) = (Train { batch_size, device, threads, ..Train::default() }, 0);
    let label = task.label();
    let options = context.job_options(task.config, &label);
    Ok(Some(context.engine.run_with(&RunSmokeTest { fit }, options)?))
}
