//! Runs a model in this process, with the terminal attached and nothing cached.

use std::collections::BTreeMap;

use anyhow::Result;

use super::fit;
use super::task::{Task, TrainingStage};
use crate::data::SplitName;
use crate::dataset::Split;
use crate::engine::Usage;
use crate::eval::audit::AuditOutcome;
use crate::eval::{self, Metric, RowSelection};
use crate::messages;
use crate::models::saved::ModelFolder;
use crate::models::{Model, Saved};
use crate::nn::{Device, Monitor, Runtime};
use crate::observe::Observer;
use crate::pipeline::data::{Datasets, InputBuilder};
use crate::steps::evaluate::PredictAndAudit;

/// The model's validation scores, and its audit on those rows. No test row is read.
pub fn run_in_foreground(
    datasets: &Datasets,
    task: &Task,
) -> Result<(BTreeMap<Metric, f64>, AuditOutcome)> {
    let (context, config) = (datasets.context, task.config);
    let (engine, dataset) = (context.engine, datasets.get(&config.data, task.fold)?);
    let step = fit::untested_step(context, task, TrainingStage::default(), &dataset)?;
    let rows = InputBuilder::for_training(engine, &dataset, config.needs)?.build(SplitName::Val)?;

    let log = |line: &str| engine.log(line);
    let (folder, scratch, terminal) = (tempfile::tempdir()?, tempfile::tempdir()?, Terminal(&log));
    step.fit_into(folder.path(), &terminal)?;
    let step = PredictAndAudit {
        model: step.trained_model(engine.input(folder.path())?, None, Usage::default()),
        rows,
    };
    let (prediction, audit) = step.compute(scratch.path(), &terminal)?;

    let split = Split::open(&step.rows.split)?;
    if config.eval.observed.is_some() {
        engine.log("warning: `cb debug` ignores eval.observed, and predicts one step ahead");
    }
    let rows = RowSelection { observed: None, ..config.eval.clone() }.rows(&split);
    let scores = eval::score(&split, &prediction, &rows);
    Ok((scores.into_iter().map(|(metric, estimate)| (metric, estimate.value)).collect(), audit))
}

/// The monitor of a model that runs in this process. It prints the log, and keeps no checkpoints.
pub struct Terminal<'a>(pub &'a dyn Fn(&str));

impl Monitor for Terminal<'_> {
    fn progress(&self, _: usize, _: usize) {}

    fn log(&self, line: String) {
        self.0(&line);
    }

    fn log_metric(&self, _: &str, _: usize, _: f64) {}

    fn observer(&self) -> Option<&Observer> {
        None
    }

    fn resume(&self) -> Option<Vec<u8>> {
        None
    }

    fn checkpoint(&self, _: &dyn Fn() -> Result<Vec<u8>>) -> Result<()> {
        Ok(())
    }
}

/// Calls `body` with a saved model's kind and files, on one CPU thread of this process.
pub(super) fn with_saved<T>(
    model: &ModelFolder,
    body: impl FnOnce(&dyn Model, &Saved) -> Result<T>,
) -> Result<T> {
    let scratch = tempfile::tempdir()?;
    let saved = Saved {
        folder: model.files(),
        runtime: Runtime { device: Device::Cpu, threads: 1 },
        source_dir: None,
        scratch: scratch.path(),
        monitor: &Terminal(&messages::log),
    };
    body(&*model.manifest.model.build()?, &saved)
}
