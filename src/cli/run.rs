//! `cb run`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::check;
use super::datasets::combined_error;
use super::options::{EngineArgs, ExperimentArgs};
use super::output::{print, protect_inputs};
use crate::engine::{Engine, StepCounts, StepError, fan_out, interrupt};
use crate::error::{bad_input, require};
use crate::experiment::{Config, Experiment};
use crate::pipeline::model::ModelSource;
use crate::pipeline::run::{RunState, open_tracker, preflight};
use crate::pipeline::{Context, Datasets, Executor, Exit, Models, Runner, results};
use crate::report::{self, Benchmark, Column, Results, RunStatus, Templates};
use crate::track::{self, Tracker};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cb run experiments/paper.toml\n  cb run experiments/paper.toml --only DKT --set train.lr=1e-3\n  cb run experiments/benchmark.toml --dataset statics"
)]
pub struct Args {
    #[command(flatten)]
    experiment: ExperimentArgs,
    #[command(flatten)]
    run_args: RunArgs,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        self.run_args.run(&self.experiment.load()?, ModelSource::Train)
    }
}

/// How to run an experiment, whichever command loaded it.
#[derive(clap::Args)]
pub struct RunArgs {
    /// Where the report goes [default: reports/out/<experiment name>].
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    engine: EngineArgs,
    /// Where jobs run.
    #[arg(long, default_value = "local")]
    executor: Executor,
    /// Show the settings and what is cached, and run nothing.
    #[arg(long)]
    dry_run: bool,
}

impl RunArgs {
    /// `experiments` has one for each data set, and is not empty.
    pub fn run(self, experiments: &[Experiment], source: ModelSource) -> Result<Exit> {
        let engine = &self.engine.open(self.dry_run)?;
        let context = Context { engine, executor: self.executor };
        let models = &Models::new(Datasets::new(context), source);
        if self.dry_run {
            return check::describe(models, experiments);
        }
        let out = self.out.unwrap_or_else(|| Path::new("reports/out").join(&experiments[0].name));
        match experiments {
            [experiment] if experiment.dataset.is_none() => run_single(models, experiment, &out),
            _ => run_benchmark(models, experiments, &out, self.engine.fail_fast),
        }
    }
}

fn run_single(models: &Models, experiment: &Experiment, out: &Path) -> Result<Exit> {
    let engine = models.context().engine;
    preflight::check(&models.datasets, experiment)?;
    prepare_output_folder(models, std::slice::from_ref(experiment), out)?;
    let finished = execute(models, experiment, out)?;
    print(report::terminal_summary(&finished.results))?;
    log_failed_runs(engine, experiment, &finished.results);
    log_totals(engine, out);
    finished.tracker.inspect(|tracker| close_tracker(engine, tracker));
    Ok(finished.exit)
}

/// Runs on all the data sets at once. One that fails stops no other, unless `fail_fast`.
fn run_benchmark(
    models: &Models,
    experiments: &[Experiment],
    out: &Path,
    fail_fast: bool,
) -> Result<Exit> {
    let engine = models.context().engine;
    let checks = fan_out(experiments, |experiment| {
        preflight::check(&models.datasets, experiment).map_err(StepError::from)
    });
    interrupt::check()?;
    let checked = Vec::from_iter(experiments.iter().zip(checks));
    let errors = Vec::from_iter(checked.iter().filter_map(|(experiment, check)| {
        Some((experiment.dataset_name()?, check.clone().err()?))
    }));
    if errors.len() == experiments.len() || (fail_fast && !errors.is_empty()) {
        return Err(combined_error(&errors));
    }
    if !errors.is_empty() {
        engine.log(&format!("error: {}", combined_error(&errors)));
    }
    prepare_output_folder(models, experiments, out)?;

    let finished = fan_out(&checked, |(experiment, check)| {
        let folder = results_folder(experiment, out);
        check.clone().and_then(|()| Ok(execute(models, experiment, &folder)?)).or_else(|error| {
            interrupt::check()?;
            let results = results::without_data(experiment, &error);
            report::write(&results, &Templates::default(), &folder)?;
            anyhow::Ok(Finished { results, exit: Exit::from(&error), tracker: None })
        })
    });
    let (mut columns, mut trackers, mut exit) = (Vec::new(), Vec::new(), Exit::Done);
    for (experiment, finished) in experiments.iter().zip(finished) {
        let (finished, Some(dataset)) = (finished?, &experiment.dataset) else { continue };
        let (name, folder) = (dataset.name.clone(), dataset.slug.clone());
        columns.push(Column { name, folder, results: finished.results });
        trackers.extend(finished.tracker);
        exit = exit.max(finished.exit);
    }
    let benchmark = Benchmark { name: experiments[0].name.clone(), columns };
    report::write_benchmark(&benchmark, &Templates::for_benchmark(), out)?;
    print(report::benchmark_summary(&benchmark))?;
    for (experiment, Column { results, .. }) in experiments.iter().zip(&benchmark.columns) {
        log_failed_runs(engine, experiment, results);
    }
    log_totals(engine, out);
    fan_out(&trackers, |tracker| close_tracker(engine, tracker));
    Ok(exit)
}

/// The runs on one data set, after their report has been written.
struct Finished {
    results: Results,
    exit: Exit,
    /// It may still be sending.
    tracker: Option<Tracker>,
}

fn execute(models: &Models, experiment: &Experiment, out: &Path) -> Result<Finished> {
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

fn results_folder(experiment: &Experiment, out: &Path) -> PathBuf {
    experiment.dataset.as_ref().map_or(out.into(), |dataset| out.join(&dataset.slug))
}

/// Creates the folders in `out`, and fails unless they are writable and no output would replace an
/// input.
fn prepare_output_folder(models: &Models, experiments: &[Experiment], out: &Path) -> Result<()> {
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

fn log_failed_runs(engine: &Engine, experiment: &Experiment, results: &Results) {
    // The error of a whole data set is in the summary, once.
    let runs = experiment.runs.iter().zip(&results.runs).filter(|_| results.error.is_none());
    for (run, result) in runs.filter(|(_, result)| result.status == RunStatus::Failed) {
        let reason = result.reason.as_deref().unwrap_or_default();
        engine.log(&format!("error: {}: {reason}", run.label));
    }
}

fn log_totals(engine: &Engine, out: &Path) {
    let (StepCounts { ran, cached, failed }, page) = (engine.step_counts(), out.join("index.html"));
    let page = page.display();
    engine.log(&format!("\nSteps: {ran} ran, {cached} cached, {failed} failed. Report: {page}"));
}

fn close_tracker(engine: &Engine, tracker: &Tracker) {
    match tracker.close() {
        Ok(Some(url)) => engine.log(&format!("Tracked at {url}")),
        Ok(None) => {}
        Err(error) => engine.log(&format!("warning: {error:#}. `cb track sync` sends the rest.")),
    }
}
