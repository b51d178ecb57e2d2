//! `cb train`

use anyhow::Result;

use super::options::ConfigArgs;
use super::run::Launch;
use crate::pipeline::{Exit, Fitting};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cb train --base_config configs/base/base.yaml --experiment_config configs/mlp.yaml"
)]
pub struct Args {
    #[command(flatten)]
    configs: ConfigArgs,
    #[command(flatten)]
    launch: Launch,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        self.launch.run(&self.configs.load()?, Fitting::Train)
    }
}
