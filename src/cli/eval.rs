//! `cb eval`

use std::path::PathBuf;

use anyhow::Result;

use super::options::{ConfigArgs, TrustArgs, cache_folder};
use super::run::RunArgs;
use crate::models::saved::ModelFolder;
use crate::pipeline::Exit;
use crate::pipeline::model::{ModelSource, adapt_experiment};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    configs: ConfigArgs,
    /// A saved model's folder, in place of the cached model.
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
    #[command(flatten)]
    trust: TrustArgs,
    #[command(flatten)]
    run_args: RunArgs,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let mut experiment = self.configs.load()?;
        let Some(folder) = self.model else {
            return self.run_args.run(&[experiment], ModelSource::CachedNetworks);
        };
        // A cluster's nodes must see the model's copy, as they see the cache.
        let cache = cache_folder()?;
        let saved = ModelFolder::open(&folder, &cache, &cache.join("tmp"), self.trust.trust_code)?;
        adapt_experiment(&saved, &mut experiment)?;
        self.run_args.run(&[experiment], ModelSource::Saved(saved.into()))
    }
}
