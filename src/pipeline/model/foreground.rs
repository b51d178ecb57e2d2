//! Fits and audits a model in this process, with the terminal attached and nothing cached.

use std::collections::BTreeMap;

use anyhow::Result;

use super::fit;
use super::task::{Task, TrainingStage};
use crate::data::SplitName;
use crate::dataset::Split;
use crate::engine::Engine;
use crate::eval::audit::AuditOutcome;
use crate::eval::{self, Metric};
use crate::nn::Monitor;
use crate::pipeline::data::{Datasets, InputBuilder};
use crate::steps::evaluate::PredictAndAudit;

/// The model's validation scores, and its audit on those rows. No test row is read.
pub fn run_in_foreground(
    datasets: &Datasets,
    task: &Task,
) -> Result<(BTreeMap<Metric, f64>, AuditOutcome)> {
    let (context, config) = (datasets.context, task.config);
    let (engine, dataset) = (context.engine, datasets.get(&config.data, task.fold)?);
    let sources = config.sources.as_ref();
    let step = fit::step(context, task, TrainingStage::default(), &dataset, sources)?;
    let rows = InputBuilder::for_training(engine, &dataset, config.needs)?.build(SplitName::Val)?;

    let (folder, scratch, terminal) =
        (tempfile::tempdir()?, tempfile::tempdir()?, Terminal(engine));
    step.fit_into(folder.path(), &terminal)?;
    let step = PredictAndAudit { model: step.into_fitted(engine.input(folder.path())?), rows };
    let (prediction, audit) = step.compute(scratch.path(), &terminal)?;

    let split = Split::open(&step.rows.split)?;
    let scores = eval::score(&split, &prediction, &config.eval.rows(&split));
    Ok((scores.into_iter().map(|(metric, estimate)| (metric, estimate.value)).collect(), audit))
}

/// Prints the log, and keeps no checkpoints.
struct Terminal<'a>(&'a Engine);

impl Monitor for Terminal<'_> {
    fn progress(&self, _: usize, _: usize) {}

    fn log(&self, line: String) {
        self.0.log(&line);
    }

    fn log_metric(&self, _: &str, _: usize, _: f64) {}

    fn is_interactive(&self) -> bool {
        true
    }

    fn resume(&self) -> Option<Vec<u8>> {
        None
    }

    fn checkpoint(&self, _: &dyn Fn() -> Result<Vec<u8>>) -> Result<()> {
        Ok(())
    }
}
