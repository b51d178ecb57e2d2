//! Executes the runs on one data set, and writes their results folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result};

use super::output::protect_inputs;
use crate::engine::{Engine, StepCounts, StepError, interrupt};
use crate::error::{bad_input, require};
use crate::experiment::{Config, Experiment};
use crate::messages::{self, log_failure, traceback};
use crate::pipeline::run::{RunOutcome, RunState, open_tracker};
use crate::pipeline::{Exit, Models, Runner, results};
use crate::report::{self, OutputFolder, Results, RunStatus, Templates};
use crate::track::{self, Tracker};

/// The runs on one data set, after they have ended.
pub struct Executed {
    outcomes: Vec<RunOutcome>,
    /// It may still be sending.
    pub tracker: Option<Tracker>,
}

pub fn execute(models: &Models, experiment: &Experiment) -> Result<Executed> {
    let engine = models.context().engine;
    let tracker = open_tracker(&models.datasets, experiment);
    let tracker = tracker.map_err(|error| warn_about_event_log(engine, &error)).ok();
    let outcomes = Runner { models, tracker: tracker.as_ref() }.execute(experiment);
    interrupt::check()?;
    require!(
        !outcomes.iter().any(|run| matches!(run.state, RunState::Failed(StepError::NotCached(_)))),
        "this network has not been trained: run `cb train` with the same configs, or give --model DIR"
    );
    Ok(Executed { outcomes, tracker })
}

impl Executed {
    /// Puts the results and their report together in `out`.
    pub fn stage(
        &self,
        models: &Models,
        experiment: &Experiment,
        out: &OutputFolder,
    ) -> Result<(Results, Exit)> {
        let (results, exit) = results::export(models, experiment, &self.outcomes, out)?;
        report::write(&results, &Templates::default(), out)?;
        if let Some(tracker) = &self.tracker {
            results::track_results(tracker, experiment, &results, exit, &out.staged(""))
                .unwrap_or_else(|error| warn_about_event_log(models.context().engine, &error));
        }
        Ok((results, exit))
    }
}

fn warn_about_event_log(engine: &Engine, error: &Error) {
    engine.log(&format!("warning: there is no event log: {error:#}"));
}

pub fn commit(engine: &Engine, out: OutputFolder, subfolders: Vec<OutputFolder>) -> Result<()> {
    interrupt::check()?;
    out.commit(subfolders)?.iter().for_each(|warning| engine.log(&format!("warning: {warning}")));
    Ok(())
}

fn results_folder(experiment: &Experiment, out: &Path) -> PathBuf {
    experiment.dataset.as_ref().map_or(out.into(), |dataset| out.join(&dataset.slug))
}

/// Creates `out`, and fails unless it is writable and no output would replace the user's files.
pub fn prepare_output_folder(
    models: &Models,
    experiments: &[Experiment],
    out: &Path,
) -> Result<()> {
    (fs::create_dir_all(out).and_then(|()| tempfile::tempfile_in(out)))
        .map_err(|error| bad_input!("cannot write to {}: {error}", out.display()))?;
    let mut folders = Vec::new();
    if experiments[0].dataset.is_some() {
        folders.push((out.to_owned(), Templates::for_benchmark().output_paths(out)));
    }
    for experiment in experiments {
        let folder = results_folder(experiment, out);
        let mut outputs = Templates::default().output_paths(&folder);
        outputs.push(folder.join(track::FILE));
        for run in &experiment.runs {
            outputs.extend(results::run_folders(run, &folder));
        }
        folders.push((folder, outputs));
    }
    let mut inputs = models.context().engine.input_files();
    inputs.extend(experiments.iter().flat_map(Experiment::configs).flat_map(Config::input_files));
    let outputs = folders.iter().flat_map(|(_, outputs)| outputs);
    protect_inputs(&format!("--out {}", out.display()), outputs, inputs)?;
    folders.iter().try_for_each(|(folder, outputs)| OutputFolder::require_free(folder, outputs))
}

pub fn log_failed_runs(engine: &Engine, experiment: &Experiment, results: &Results) {
    // The error of a whole data set is in the summary, once.
    for run in experiment.runs.iter().filter(|_| results.error.is_none()) {
        let Some(result) = results.run(&run.name) else { continue };
        let own = result.reason.as_deref().filter(|_| result.status == RunStatus::Failed);
        // The summary names the trials that failed, and has no tracebacks.
        let of_trials = result.trials.iter().filter_map(|trial| trial.reason.as_deref());
        let mut reasons = Vec::from_iter(own.into_iter().chain(of_trials));
        reasons.retain(|&reason| Some(reason) == own || traceback(reason).is_some());
        reasons.dedup_by_key(|reason| traceback(reason).unwrap_or(reason));
        reasons.iter().for_each(|reason| log_failure(&run.label, reason, |line| engine.log(line)));
    }
}

pub fn log_totals(engine: &Engine, out: &Path) {
    let (StepCounts { ran, cached, failed }, page) = (engine.step_counts(), out.join("index.html"));
    let page = page.display();
    messages::wrote(out);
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
