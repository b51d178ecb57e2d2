//! `cb data export`

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::cli::datasets::{for_each_dataset, only_data};
use crate::cli::options::{EngineArgs, ExperimentArgs};
use crate::cli::output::protect_inputs;
use crate::data::{SplitName, exchange};
use crate::dataset::{Split, Vocabulary};
use crate::engine::Engine;
use crate::files;
use crate::messages::print;
use crate::pipeline::data::Dataset;
use crate::pipeline::{Context, Datasets};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    experiment: ExperimentArgs,
    /// The folder for train.parquet, val.parquet and test.parquet. It gets a subfolder for each
    /// data set of a benchmark, and for each fold if there are several.
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    engine: EngineArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (experiments, engine) = (self.experiment.load()?, self.engine.open(false)?);
        let datasets = Datasets::new(Context::local(&engine));
        for_each_dataset(&experiments, |experiment| {
            let mut out = self.out.clone();
            out.extend(experiment.dataset.as_ref().map(|dataset| &dataset.slug));
            let folds = only_data(experiment)?;
            for &(data, fold) in &folds {
                let mut folder = out.clone();
                folder.extend(fold.filter(|_| folds.len() > 1).map(|fold| format!("fold-{fold}")));
                write_splits(&engine, &*datasets.get(data, fold)?, &folder)?;
            }
            Ok(())
        })
    }
}

fn write_splits(engine: &Engine, dataset: &Dataset, folder: &Path) -> Result<()> {
    let outputs = SplitName::ALL.map(|name| folder.join(format!("{name}.parquet")));
    protect_inputs("--out", &outputs, engine.input_files())?;
    dataset.summary.messages().for_each(|line| engine.log(&line));
    for (name, output) in SplitName::ALL.into_iter().zip(outputs) {
        let source = dataset.split(name);
        let (split, names) = (Split::open(&source)?, Vocabulary::open(&source)?);
        files::replace(&output, |partial| {
            exchange::write_histories(&split, &names, None, partial)
        })?;
        print(output.display())?;
    }
    Ok(())
}
