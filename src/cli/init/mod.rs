//! `cb init`

mod for_data;
mod new_file;
mod project;

use std::path::PathBuf;

use anyhow::Result;

use crate::pipeline::Exit;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cb init --data answers.csv && cb run experiment.toml\n  \
                  cb init lab && cd lab && cb run experiments/paper.toml")]
pub struct Args {
    /// The project's folder. Existing files are not changed.
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// Write only an experiment.toml for this export, table or folder of tables.
    #[arg(long, value_name = "FILE")]
    data: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        match &self.data {
            Some(data) => for_data::write(&self.folder, data)?,
            None => project::write(&self.folder)?,
        }
        Ok(Exit::Done)
    }
}
