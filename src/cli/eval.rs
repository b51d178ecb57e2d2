//! `cb eval`

use std::path::PathBuf;

use anyhow::Result;

use super::options::ConfigArgs;
use super::run::Launch;
use crate::pipeline::{Exit, Fitting, SavedModel};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    configs: ConfigArgs,
    /// A saved model's folder, in place of the cached model.
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
    #[command(flatten)]
    launch: Launch,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let mut experiment = self.configs.load()?;
        let Some(folder) = self.model else {
            return self.launch.run(&experiment, Fitting::SpareNetworks);
        };
        let saved = SavedModel::open(&folder)?;
        saved.stand_in(&mut experiment)?;
        self.launch.run(&experiment, Fitting::Use(saved))
    }
}
