//! `cb data prepare`

use anyhow::Result;

use crate::cli::options::{EngineArgs, ExperimentArgs};
use crate::cli::print;
use crate::data::DataSummary;
use crate::pipeline::Pipeline;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    experiment: ExperimentArgs,
    /// Also compute the features, and store the photos, that the runs read.
    #[arg(long)]
    features: bool,
    #[command(flatten)]
    engine: EngineArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (experiment, engine) = (self.experiment.load()?, self.engine.open(false)?);
        let pipeline = Pipeline::new(&engine);
        for (data, fold) in experiment.sources() {
            let dataset = pipeline.dataset(data, fold)?;
            for config in
                experiment.configs().filter(|config| self.features && config.data == *data)
            {
                pipeline.prepare_inputs(&dataset, config.needs)?;
            }
            print_sizes(&experiment.name, fold, &dataset.summary)?;
        }
        Ok(())
    }
}

pub fn print_sizes(name: &str, fold: Option<u16>, summary: &DataSummary) -> Result<()> {
    let sort = if summary.has_options { "multiple-choice" } else { "right-or-wrong" };
    let simulated = if summary.simulated { ", simulated" } else { "" };
    let fold = fold.map(|fold| format!(", fold {fold}")).unwrap_or_default();
    print(format!("{name}: {sort} data{simulated}{fold}"))?;
    for (role, rows) in &summary.rows {
        print(format!(
            "  {:<5} {rows:>9} answers from {:>6} learners",
            role.name(),
            summary.learners[role]
        ))?;
    }
    summary.warnings.iter().try_for_each(|warning| print(format!("  warning: {warning}")))
}
