//! `cb run`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::options::{EngineArgs, ExperimentArgs};
use super::{check, print};
use crate::engine::interrupt;
use crate::error::bad_input;
use crate::experiment::Experiment;
use crate::pipeline::{Executor, Exit, Fitting, Pipeline, conclude};
use crate::report;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cb run experiments/paper.toml\n  cb run experiments/paper.toml --only DKT --set train.lr=1e-3"
)]
pub struct Args {
    #[command(flatten)]
    experiment: ExperimentArgs,
    #[command(flatten)]
    launch: Launch,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        self.launch.run(&self.experiment.load()?, Fitting::Train)
    }
}

/// How an experiment is carried out, whichever command loaded it.
#[derive(clap::Args)]
pub struct Launch {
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

impl Launch {
    pub fn run(self, experiment: &Experiment, fitting: Fitting) -> Result<Exit> {
        let engine = self.engine.open(self.dry_run)?;
        let pipeline = Pipeline { fitting, executor: self.executor, ..Pipeline::new(&engine) };
        if self.dry_run {
            return check::describe(&pipeline, experiment);
        }
        pipeline.preflight(experiment)?;
        let out = self.out.unwrap_or_else(|| Path::new("reports/out").join(&experiment.name));
        (fs::create_dir_all(&out).and_then(|()| tempfile::tempfile_in(&out)))
            .map_err(|error| bad_input!("cannot write to {}: {error}", out.display()))?;

        let warn = |error| engine.log(&format!("warning: there is no event log: {error:#}"));
        let tracker = pipeline.track(experiment).map_err(warn).ok();
        let pipeline = Pipeline { tracker: tracker.as_ref(), ..pipeline };
        let executions = pipeline.execute(experiment);
        interrupt::check()?;
        pipeline.refuse_untrained(&executions)?;
        let (results, exit) = pipeline.export(experiment, &executions, &out)?;
        report::write(&results, &report::Templates::default(), &out)?;
        print(report::terminal_summary(&results))?;
        for run in results.runs.iter().filter(|run| run.status == report::RunStatus::Failed) {
            engine.log(&format!(
                "error: {}: {}",
                run.name,
                run.reason.as_deref().unwrap_or_default()
            ));
        }
        let report::StepTotals { ran, cached, failed } = results.steps;
        let page = out.join("index.html");
        engine.log(&format!(
            "\nSteps: {ran} ran, {cached} cached, {failed} failed. Report: {}",
            page.display()
        ));
        if let Some(tracker) = &tracker {
            conclude(tracker, experiment, &results, exit, &out).unwrap_or_else(warn);
            match tracker.close() {
                Ok(server) => server.iter().for_each(|at| engine.log(&format!("Tracked at {at}"))),
                Err(error) => {
                    engine.log(&format!("warning: {error:#}. `cb track sync` catches up."))
                }
            }
        }
        Ok(exit)
    }
}
