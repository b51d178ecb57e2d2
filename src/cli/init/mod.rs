//! `cb init`

mod for_data;
mod project;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::error::bad_input;
use crate::pipeline::Exit;
use crate::{files, messages};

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

/// Writes a file unless there is one. Returns whether it did.
fn write_new(path: &Path, text: &str) -> Result<bool> {
    let is_new = path.symlink_metadata().is_err();
    if is_new {
        files::write(path, text).map_err(|error| bad_input!("{error:#}"))?;
    } else if fs::read_to_string(path).ok().as_deref() != Some(text) {
        messages::log(&format!("kept your {}", path.display()));
    }
    Ok(is_new)
}
