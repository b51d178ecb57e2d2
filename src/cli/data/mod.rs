//! `cb data`

mod describe;
mod export;
mod fetch;
mod list;
mod prepare;
mod report;
mod simulate;
mod tokens;

use anyhow::Result;
use clap::Subcommand;

use crate::pipeline::Exit;

#[derive(Subcommand)]
pub enum Command {
    /// Print the catalogue: each data set's source, terms and citation, and whether it is at hand.
    List,
    /// Download what an experiment needs, or eBird's taxonomy.
    Fetch(fetch::Args),
    /// Read and split an experiment's data into the cache, and print its sizes.
    Prepare(prepare::Args),
    /// Print the data's sizes, splits, learning curve and most confused pairs.
    Describe(describe::Args),
    /// Report on the content: learning curves, item difficulty, wrong keys and unused distractors.
    Report(report::Args),
    /// Write the prepared splits as parquet, as a `command` model gets them.
    Export(export::Args),
    /// Write a simulated quiz in the CleverBirds layout.
    Simulate(simulate::Args),
    /// Export a language model's mapping from tokens to species.
    Tokens(tokens::Args),
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::List => list::run(),
            Self::Fetch(args) => args.run(),
            Self::Prepare(args) => args.run(),
            Self::Describe(args) => args.run(),
            Self::Report(args) => args.run(),
            Self::Export(args) => args.run(),
            Self::Simulate(args) => args.run(),
            Self::Tokens(args) => args.run(),
        }
        .map(|()| Exit::Done)
    }
}
