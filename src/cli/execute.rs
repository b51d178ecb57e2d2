//! Executes the runs on one data set, and writes their results folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::output::protect_inputs;
use crate::engine::{Engine, StepCounts, StepError, interrupt};
use crate::error::{bad_input, require};
use crate::experiment::{Config, Experiment};
use crate::pipeline::run::{RunState, open_tracker};
use crate::pipeline::{Exit, Models, Runner, results};
use crate::report::{self, Results, RunStatus, Templates};
use crate::track::{self, Tracker};

/// The runs on one data set, after their report has been written.
pub struct Finished {
    pub results: Results,
    pub exit: Exit,
    /// It may still be sending.
    pub tracker: Option<Tracker>,
}

pub fn execute(models: &Models, experiment: &Experiment, out: &Path) -> Result<Finished> {
    let engine = models.context().engine;
    let warn = |error| engine.log(&format!("warning: there is no event log: {error:#}"));
    let tracker = open_tracker(&models.datasets, experiment).map_err(warn).ok();
    let outcomes = Runner { models, tracker: tracker.as_ref() }.execute(experiment);
    interrupt::check()?;
    require!(
        !outcomes.iter().any(|run| matches!(run.state, RunState::Failed(StepError::NotCached(_)))),
        "this network has not been trained: run `cb train` with the same configs, or give --model DIR"
    );

    let (results, exit) = results::export(models, experiment, &outcomes, out)?;
    report::write(&results, &Templates::default(), out)?;
    if let Some(tracker) = &tracker {
        results::track_results(tracker, experiment, &results, exit, out).unwrap_or_else(warn);
    }
    Ok(Finished { results, exit, tracker })
}

pub fn results_folder(experiment: &Experiment, out: &Path) -> PathBuf {
    experiment.dataset.as_ref().map_or(out.into(), |dataset| out.join(&dataset.slug))
}

/// Creates the folders in `out`, and fails unless they are writable and no output would replace an
/// input.
pub fn prepare_output_folder(
    models: &Models,
    experiments: &[Experiment],
    out: &Path,
) -> Result<()> {
    let templates = Templates::default();
    let (mut outputs, mut inputs) =
        (templates.output_paths(out), models.context().engine.input_files());
    for experiment in experiments {
        let folder = &results_folder(experiment, out);
        (fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder)))
            .map_err(|error| bad_input!("cannot write to {}: {error}", folder.display()))?;
        outputs.extend(templates.output_paths(folder));
        outputs.push(folder.join(track::FILE));
        for run in &experiment.runs {
            outputs.extend(results::run_folders(run, &models.source, folder));
        }
        inputs.extend(experiment.configs().flat_map(Config::input_files));
    }
    protect_inputs(&format!("--out {}", out.display()), outputs, inputs)
}

pub fn log_failed_runs(engine: &Engine, experiment: &Experiment, results: &Results) {
    // The error of a whole data set is in the summary, once.
    let runs = experiment.runs.iter().zip(&results.runs).filter(|_| results.error.is_none());
    for (run, result) in runs.filter(|(_, result)| result.status == RunStatus::Failed) {
        let reason = result.reason.as_deref().unwrap_or_default();
        engine.log(&format!("error: {}: {reason}", run.label));
    }
}

pub fn log_totals(engine: &Engine, out: &Path) {
    let (StepCounts { ran, cached, failed }, page) = (engine.step_counts(), out.join("index.html"));
    let page = page.display();
    engine.log(&format!("\nSteps: {ran} ran, {cached} cached, {failed} failed. Report: {page}"));
}

pub fn close_tracker(engine: &Engine, tracker: &Tracker) {
    match tracker.close() {
        Ok(Some((url, refusals))) => {
            refusals.iter().for_each(|refusal| engine.log(&format!("warning: MLflow: {refusal}")));
            engine.log(&format!("Tracked at {url}"));
        }
        Ok(None) => {}
        Err(error) => engine.log(&format!("warning: {error:#}. `cb track sync` sends the rest.")),
    }
}
