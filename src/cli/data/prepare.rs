//! `cb data prepare`

use anyhow::Result;

use crate::cli::datasets::for_each_dataset;
use crate::cli::options::{EngineArgs, ExperimentArgs};
use crate::data::{DataSummary, SplitName};
use crate::messages::print;
use crate::pipeline::data::InputBuilder;
use crate::pipeline::{Context, Datasets};
use crate::plural::count;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    experiment: ExperimentArgs,
    /// Also compute the features, and store the image features, that the runs read.
    #[arg(long)]
    features: bool,
    #[command(flatten)]
    engine: EngineArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (experiments, engine) = (self.experiment.load()?, self.engine.open(false)?);
        let datasets = Datasets::new(Context::local(&engine));
        for_each_dataset(&experiments, |experiment| {
            for (data, fold) in experiment.data_folds() {
                let dataset = datasets.get(data, fold)?;
                let configs = experiment.configs().filter(|config| {
                    self.features
                        && config.data == *data
                        && dataset.incompatibility(config.needs).is_none()
                });
                for config in configs {
                    let inputs = InputBuilder::for_training(&engine, &dataset, config.needs)?;
                    SplitName::ALL
                        .into_iter()
                        .try_for_each(|split| inputs.build(split).map(drop))?;
                }
                print_sizes(&experiment.title(), fold, &dataset.summary)?;
            }
            Ok(())
        })
    }
}

pub fn print_sizes(name: &str, fold: Option<u16>, summary: &DataSummary) -> Result<()> {
    let task = if summary.has_options { "multiple-choice" } else { "right-or-wrong" };
    let simulated = if summary.simulated { ", simulated" } else { "" };
    let fold = fold.map(|fold| format!(", fold {fold}")).unwrap_or_default();
    print(format!("{name}: {task} data{simulated}{fold}"))?;
    for (split, rows) in &summary.rows {
        print(format!(
            "  {:<5} {:>17} from {:>15}",
            split.name(),
            count(*rows, "answer"),
            count(summary.learners[split], "learner")
        ))?;
    }
    summary.messages().try_for_each(|line| print(format!("  {line}")))
}
