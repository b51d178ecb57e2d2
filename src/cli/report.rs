//! `cb report`

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::output::{print, protect_inputs};
use crate::error::require;
use crate::pipeline::Exit;
use crate::report::{self, Results, Templates};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cb report reports/out/paper --baseline DKT\n  \
                        cb report reports/out/paper reports/out/sweep --out both\n  \
                        cb report reports/out/paper --template summary.md")]
pub struct Args {
    /// Output folders of `cb run`, or their results.json. Several are compared, run by run.
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    /// The output folder [default: the input folder, or reports/out/comparison for several].
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The run that every other is compared with.
    #[arg(long, value_name = "RUN")]
    baseline: Option<String>,
    /// A custom tera template, rendered to a file of the same name; may be repeated.
    #[arg(long = "template", value_name = "FILE")]
    templates: Vec<PathBuf>,
}

impl Args {
    pub fn run(mut self) -> Result<Exit> {
        for folder in &mut self.folders {
            if folder.ends_with(Results::FILE) {
                *folder = Path::new(".").join(folder.parent().unwrap_or(folder));
            }
            let is_output = folder.join(Results::FILE).is_file();
            require!(
                is_output,
                "{} has no {}; name a folder that `cb run` wrote",
                folder.display(),
                Results::FILE
            );
        }
        let out = self.out.unwrap_or_else(|| match &self.folders[..] {
            [only] => only.clone(),
            _ => "reports/out/comparison".into(),
        });
        let mut templates = Templates::default();
        self.templates.iter().try_for_each(|file| templates.add(file))?;
        protect_inputs("--out", templates.output_paths(&out), &self.templates)?;
        let results = report::combine(&self.folders, self.baseline.as_deref(), &out)?;
        report::write(&results, &templates, &out)?;
        print(report::terminal_summary(&results))?;
        eprintln!("\nReport: {}", out.join("index.html").display());
        Ok(Exit::Done)
    }
}
