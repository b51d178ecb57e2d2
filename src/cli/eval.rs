//! `cb eval`

use std::path::PathBuf;

use anyhow::Result;

use super::options::ConfigArgs;
use super::run::RunArgs;
use crate::pipeline::Exit;
use crate::pipeline::model::{ModelSource, SavedModel};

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
        let mut experiment = self.configs.load()?;
        let Some(folder) = self.model else {
            return self.run_args.run(&[experiment], ModelSource::CachedNetworks);
        };
        let saved = SavedModel::open(&folder)?;
        saved.apply_to(&mut experiment)?;
        self.run_args.run(&[experiment], ModelSource::Saved(saved))
    }
}
