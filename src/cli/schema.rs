//! `cb schema`

use anyhow::Result;
use clap::ValueEnum;

use super::print;
use crate::experiment::{reference, schema};
use crate::pipeline::Exit;

#[derive(Clone, Copy, ValueEnum)]
enum File {
    /// An experiment's TOML file.
    Experiment,
    /// A YAML file of settings.
    Config,
    /// Every key of both, as a Markdown page.
    Reference,
}

#[derive(clap::Args)]
pub struct Args {
    /// Which sort of file to describe.
    #[arg(default_value = "experiment")]
    file: File,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let schema = match self.file {
            File::Experiment => schema::experiment(),
            File::Config => schema::config(),
            File::Reference => return print(reference::page()).map(|()| Exit::Done),
        };
        print(serde_json::to_string_pretty(&schema)?)?;
        Ok(Exit::Done)
    }
}
