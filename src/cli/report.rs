//! `cb report`

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::output::protect_inputs;
use crate::error::require;
use crate::messages::{self, print};
use crate::pipeline::Exit;
use crate::report::{self, Column, Measure, OutputFolder, SavedResults, Templates};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cb report reports/out/paper --baseline DKT\n  \
                        cb report reports/out/paper reports/out/sweep --out both\n  \
                        cb report reports/out/benchmark --metrics auc,rmse\n  \
                        cb report reports/out/paper --template summary.md")]
pub struct Args {
    /// Output folders of `cb run`, or their results.json or benchmark.json. Several on the same test
    /// rows are compared run by run; otherwise they make a table of models by data sets.
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    /// The output folder [default: the input folder, or reports/out/comparison for several].
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The run that every other is compared with.
    #[arg(long, value_name = "RUN")]
    baseline: Option<String>,
    /// The columns of the score tables, in place of `report.metrics`.
    #[arg(long, value_name = "METRIC,...", value_delimiter = ',')]
    metrics: Vec<Measure>,
    /// A custom tera template, rendered to a file of the same name; may be repeated.
    #[arg(long = "template", value_name = "FILE")]
    templates: Vec<PathBuf>,
}

impl Args {
    pub fn run(mut self) -> Result<Exit> {
        self.folders.iter_mut().for_each(|folder| *folder = SavedResults::folder_of(folder));
        let out = &self.out.take().unwrap_or_else(|| match &self.folders[..] {
            [only] => only.clone(),
            _ => "reports/out/comparison".into(),
        });
        let mut sources = Vec::new();
        for folder in &self.folders {
            sources.extend(SavedResults::read_all(folder)?);
            let is_replaced = out.canonicalize().ok() == Some(folder.canonicalize()?);
            require!(
                !is_replaced || self.folders.len() == 1,
                "--out would replace the results in {}",
                folder.display()
            );
        }
        for source in sources.iter_mut().filter(|_| !self.metrics.is_empty()) {
            source.results.report.metrics = self.metrics.clone();
        }

        let (baseline, is_table) = (self.baseline.as_deref(), report::spans_datasets(&sources));
        let built_in = if is_table { Templates::for_benchmark() } else { Templates::default() };
        let templates = self.with_templates(built_in, out)?;
        let folder = OutputFolder::open(out)?;
        folder.keep_subfolders();
        let (summary, subfolders) = if is_table {
            let (benchmark, subfolders) = report::tabulate(sources, baseline, &folder)?;
            for (Column { results, .. }, subfolder) in benchmark.columns.iter().zip(&subfolders) {
                report::write(results, &Templates::default(), subfolder)?;
            }
            report::write_benchmark(&benchmark, &templates, &folder)?;
            (report::benchmark_summary(&benchmark), subfolders)
        } else {
            let results = report::combine(sources, baseline, &folder)?;
            report::write(&results, &templates, &folder)?;
            (report::terminal_summary(&results, out), Vec::new())
        };
        folder
            .commit(subfolders)?
            .iter()
            .for_each(|warning| messages::log(&format!("warning: {warning}")));
        print(summary)?;
        messages::wrote(out);
        messages::log(&format!("\nReport: {}", out.join("index.html").display()));
        Ok(Exit::Done)
    }

    /// Adds the user's templates to the built-in ones.
    fn with_templates(&self, mut templates: Templates, out: &Path) -> Result<Templates> {
        self.templates.iter().try_for_each(|file| templates.add(file))?;
        protect_inputs("--out", templates.output_paths(out), &self.templates)?;
        Ok(templates)
    }
}
