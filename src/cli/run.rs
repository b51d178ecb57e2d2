//! `cb run`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::check;
use super::options::{EngineArgs, ExperimentArgs};
use super::output::{print, protect_inputs};
use crate::engine::{Engine, StepError, interrupt};
use crate::error::{bad_input, require};
use crate::experiment::{Config, Experiment};
use crate::pipeline::model::ModelSource;
use crate::pipeline::run::{RunState, open_tracker, preflight};
use crate::pipeline::{Context, Datasets, Executor, Exit, Models, Runner, results};
use crate::report::{self, Results, RunStatus, StepTotals, Templates};
use crate::track;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cb run experiments/paper.toml\n  cb run experiments/paper.toml --only DKT --set train.lr=1e-3"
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
    pub fn run(self, experiment: &Experiment, source: ModelSource) -> Result<Exit> {
        let engine = &self.engine.open(self.dry_run)?;
        let context = Context { engine, executor: self.executor };
        let models = &Models::new(Datasets::new(context), source);
        if self.dry_run {
            return check::describe(models, experiment);
        }
        preflight::check(&models.datasets, experiment)?;
        let out = self.out.unwrap_or_else(|| Path::new("reports/out").join(&experiment.name));
        prepare_output_folder(models, experiment, &out)?;

        let warn = |error| engine.log(&format!("warning: there is no event log: {error:#}"));
        let tracker = open_tracker(&models.datasets, experiment).map_err(warn).ok();
        let outcomes = Runner { models, tracker: tracker.as_ref() }.execute(experiment);
        interrupt::check()?;
        require!(
            !outcomes
                .iter()
                .any(|run| matches!(run.state, RunState::Failed(StepError::NotCached(_)))),
            "this network has not been trained: run `cb train` with the same configs, or give --model DIR"
        );

        let (results, exit) = results::export(models, experiment, &outcomes, &out)?;
        report::write(&results, &Templates::default(), &out)?;
        print_summary(engine, &results, &out)?;
        if let Some(tracker) = &tracker {
            results::track_results(tracker, experiment, &results, exit, &out).unwrap_or_else(warn);
            match tracker.close() {
                Ok(Some(url)) => engine.log(&format!("Tracked at {url}")),
                Ok(None) => {}
                Err(error) => {
                    engine.log(&format!("warning: {error:#}. `cb track sync` sends the rest."))
                }
            }
        }
        Ok(exit)
    }
}

/// Creates `out`, and fails unless it is writable and no output would replace an input.
fn prepare_output_folder(models: &Models, experiment: &Experiment, out: &Path) -> Result<()> {
    (fs::create_dir_all(out).and_then(|()| tempfile::tempfile_in(out)))
        .map_err(|error| bad_input!("cannot write to {}: {error}", out.display()))?;
    let mut outputs = Templates::default().output_paths(out);
    outputs.push(out.join(track::FILE));
    for run in &experiment.runs {
        outputs.extend(results::run_folders(run, &models.source, out));
    }
    let mut inputs = models.context().engine.input_files();
    inputs.extend(experiment.configs().flat_map(Config::input_files));
    protect_inputs(&format!("--out {}", out.display()), outputs, inputs)
}

fn print_summary(engine: &Engine, results: &Results, out: &Path) -> Result<()> {
    print(report::terminal_summary(results))?;
    for run in results.runs.iter().filter(|run| run.status == RunStatus::Failed) {
        engine.log(&format!("error: {}: {}", run.name, run.reason.as_deref().unwrap_or_default()));
    }
    let (StepTotals { ran, cached, failed }, page) = (results.steps, out.join("index.html"));
    let page = page.display();
    engine.log(&format!("\nSteps: {ran} ran, {cached} cached, {failed} failed. Report: {page}"));
    Ok(())
}
