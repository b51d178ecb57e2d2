//! The hidden `cb notebook`, which `cb_kt` calls for a saved PyTorch model's module and batches.

use std::env;
use std::path::PathBuf;

use anyhow::Result;

use super::options::{TrustArgs, cache_folder};
use super::saved_model::{ModelArgs, log_messages};
use crate::models::notebook::write_module;
use crate::models::saved::ModelFolder;
use crate::pipeline::Exit;

#[derive(clap::Subcommand)]
pub enum Command {
    Module {
        #[arg(long)]
        model: PathBuf,
        #[command(flatten)]
        trust: TrustArgs,
        #[arg(long)]
        output: PathBuf,
    },
    Batch {
        #[command(flatten)]
        common: Box<ModelArgs>,
        #[arg(long)]
        output: PathBuf,
    },
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Module { model, trust, output } => {
                let model = ModelFolder::open(
                    &model,
                    &cache_folder()?,
                    &env::temp_dir(),
                    trust.trust_code,
                )?;
                model.require_trusted()?;
                write_module(&model.manifest.model, model.files(), &output)?;
            }
            Self::Batch { common, output } => {
                let (model, engine) = common.open()?;
                log_messages(
                    &engine,
                    &model,
                    &common.request(&model).write_batch(&engine, &output)?,
                );
            }
        }
        Ok(Exit::Done)
    }
}
