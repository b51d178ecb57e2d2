//! `cb data report`

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::cli::datasets::{for_each_dataset, only_data};
use crate::cli::execute::commit;
use crate::cli::options::{EngineArgs, ExperimentArgs};
use crate::cli::run::DEFAULT_OUT;
use crate::data::SplitName;
use crate::error::require;
use crate::experiment::Experiment;
use crate::messages::{self, print};
use crate::pipeline::{Context, Datasets};
use crate::report::{ContentReport, Manifest, OutputFolder, Results};
use crate::steps::content::AnalyseContent;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cb data report experiment.toml --out content")]
pub struct Args {
    #[command(flatten)]
    experiment: ExperimentArgs,
    /// Where the report goes. It gets a subfolder for each data set of a benchmark [default:
    /// reports/out/<experiment name>-data].
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    engine: EngineArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (experiments, engine) = (self.experiment.load()?, self.engine.open(false)?);
        let default = || Path::new(DEFAULT_OUT).join(format!("{}-data", experiments[0].name));
        let (out, datasets) =
            (self.out.unwrap_or_else(default), Datasets::new(Context::local(&engine)));
        for_each_dataset(&experiments, |experiment| {
            let mut folder = out.clone();
            folder.extend(experiment.dataset.as_ref().map(|dataset| &dataset.slug));
            write_report(&datasets, experiment, &folder)
        })?;
        messages::wrote(&out);
        Ok(())
    }
}

fn write_report(datasets: &Datasets, experiment: &Experiment, out: &Path) -> Result<()> {
    require!(
        [Results::FILE, Manifest::FILE].iter().all(|file| !out.join(file).exists()),
        "{} has an experiment's results, which this report would replace; choose another --out",
        out.display()
    );
    let (engine, dataset) =
        (datasets.context.engine, datasets.unsplit(only_data(experiment)?[0].0)?);
    let summary = &dataset.summary;
    summary.messages().for_each(|line| engine.log(&line));
    let step = AnalyseContent {
        split: dataset.split(SplitName::Test),
        descriptions: dataset.splits.descriptions(),
        lists_options: summary.columns.as_ref().is_some_and(|columns| columns.options.is_some()),
    };
    let content = &engine.run(&step, "answers")?;
    let report = ContentReport { title: experiment.title(), summary, content };
    let folder = OutputFolder::open(out)?;
    report.write(&folder)?;
    commit(engine, folder, Vec::new())?;
    print(format!("{}\n\nReport: {}", report.text(), out.join("index.html").display()))
}
