//! `cb run`

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::benchmark::run_benchmark;
use super::check;
use super::execute::{
    close_tracker, commit, execute, log_failed_runs, log_totals, prepare_output_folder,
};
use super::options::{EngineArgs, ExperimentArgs};
use crate::experiment::Experiment;
use crate::messages::print;
use crate::pipeline::model::ModelSource;
use crate::pipeline::run::preflight;
use crate::pipeline::{Context, Datasets, Executor, Exit, Models};
use crate::report::{self, OutputFolder};

/// Unless `--out` is given, an experiment's folder is in this one.
pub const DEFAULT_OUT: &str = "reports/out";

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
        let out = self.out.unwrap_or_else(|| Path::new(DEFAULT_OUT).join(&experiments[0].name));
        match experiments {
            [experiment] if experiment.dataset.is_none() => run_single(models, experiment, &out),
            _ => run_benchmark(models, experiments, &out, self.engine.fail_fast),
        }
    }
}

fn run_single(models: &Models, experiment: &Experiment, out: &Path) -> Result<Exit> {
    let engine = models.context().engine;
    preflight::check(models, experiment)?;
    prepare_output_folder(models, std::slice::from_ref(experiment), out)?;
    let executed = execute(models, experiment)?;
    let folder = OutputFolder::open(out)?;
    let (results, exit) = executed.stage(models, experiment, &folder)?;
    commit(engine, folder, Vec::new())?;
    print(report::terminal_summary(&results, out))?;
    log_failed_runs(engine, experiment, &results);
    log_totals(engine, out);
    executed.tracker.inspect(|tracker| close_tracker(engine, tracker));
    Ok(exit)
}
