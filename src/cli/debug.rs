//! `cb debug`

use anyhow::Result;

use super::options::{EngineArgs, ExperimentArgs};
use crate::error::{bad_input, require};
use crate::experiment::Run;
use crate::messages::print;
use crate::pipeline::model::{Task, run_in_foreground};
use crate::pipeline::{Context, Datasets, Exit};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cb debug experiment.toml --only GRU --set train.epochs=1")]
pub struct Args {
    #[command(flatten)]
    experiment: ExperimentArgs,
}

impl Args {
    /// Uses the first data set, trial, fold and seed.
    pub fn run(self) -> Result<Exit> {
        let experiment = &self.experiment.load()?[0];
        experiment.require_valid_data()?;
        let own = |run| {
            let config = Run::configs(run).next()?;
            config.needs.runs_user_code().then_some((run, config))
        };
        let (run, config) = match Vec::from_iter(experiment.runs.iter().filter_map(own))[..] {
            [only] => only,
            [] => return Err(bad_input!("`cb debug` needs a run of kind `torch` or `command`")),
            ref several => {
                let names = Vec::from_iter(several.iter().map(|(run, _)| run.name.as_str()));
                return Err(bad_input!("choose one run with --only: {}", names.join(", ")));
            }
        };
        let engine = EngineArgs::default().open(false)?;
        let datasets = Datasets::new(Context::local(&engine));
        let task = Task::new(run, config, config.data.chosen_folds()[0], config.seeds[0]);
        let obstacle = datasets.get(&config.data, task.fold)?.incompatibility(config.needs);
        require!(obstacle.is_none(), "{} cannot run: {}", run.label, obstacle.unwrap_or_default());

        engine.log(&format!("Running {} in the foreground. Nothing is cached.", task.label()));
        let (scores, audit) = run_in_foreground(&datasets, &task)?;
        print("Validation scores:")?;
        for (metric, value) in scores {
            print(format!("  {:<24} {value:.4}", metric.name()))?;
        }
        match audit.leak {
            Some(evidence) => print(format!("It leaks: {evidence}")).map(|()| Exit::Failed),
            None => print("No leak found.").map(|()| Exit::Done),
        }
    }
}
