//! `cb train`

use anyhow::Result;

use super::options::ConfigArgs;
use super::run::RunArgs;
use crate::pipeline::Exit;
use crate::pipeline::model::ModelSource;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cb train --base_config configs/base/base.yaml --experiment_config configs/mlp.yaml"
)]
pub struct Args {
    #[command(flatten)]
    configs: ConfigArgs,
    #[command(flatten)]
    run_args: RunArgs,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        self.run_args.run(&[self.configs.load(None)?], ModelSource::Train)
    }
}
