//! `cb schema`

use anyhow::Result;
use clap::ValueEnum;

use crate::experiment::{reference, schema};
use crate::messages::print;
use crate::pipeline::Exit;

#[derive(Clone, Copy, ValueEnum)]
enum SchemaKind {
    /// An experiment's TOML file.
    Experiment,
    /// A YAML file of settings.
    Config,
    /// Every key of both, as a Markdown page.
    Reference,
}

#[derive(clap::Args)]
pub struct Args {
    /// Which kind of file to describe.
    #[arg(default_value = "experiment")]
    file: SchemaKind,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let schema = match self.file {
            SchemaKind::Experiment => schema::experiment(),
            SchemaKind::Config => schema::config(),
            SchemaKind::Reference => return print(reference::page()).map(|()| Exit::Done),
        };
        print(serde_json::to_string_pretty(&schema)?)?;
        Ok(Exit::Done)
    }
}
