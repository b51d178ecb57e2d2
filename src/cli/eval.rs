//! `cb eval`

use std::path::PathBuf;

use anyhow::Result;

use super::options::ConfigArgs;
use super::run::RunArgs;
use crate::pipeline::Exit;
use crate::pipeline::model::ModelSource;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    configs: ConfigArgs,
    /// A saved model's folder, in place of the cached model.
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
    #[command(flatten)]
    run_args: RunArgs,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        self.run_args.run(&[self.configs.load(self.model.as_deref())?], ModelSource::CachedNetworks)
    }
}
