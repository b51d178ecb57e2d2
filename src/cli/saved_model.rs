//! What the commands that use a saved model share.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::options::{EngineArgs, Overrides, TrustArgs, cache_folder};
use crate::data::DataSummary;
use crate::engine::Engine;
use crate::error::require;
use crate::models::saved::ModelFolder;
use crate::pipeline::model::ModelRequest;

/// A saved model, and the histories to apply it to.
#[derive(clap::Args)]
pub struct ModelArgs {
    /// A saved model's folder.
    #[arg(long, value_name = "DIR")]
    model: PathBuf,
    /// Histories, laid out as the training data was unless --set data.* says otherwise.
    #[arg(long, value_name = "FILE")]
    input: PathBuf,
    /// A folder of NPZ image features [default: image_features/ beside the input's folder].
    #[arg(long, value_name = "DIR")]
    image_features: Option<PathBuf>,
    /// A folder of image files, for the model's own encoder [default: the training images].
    #[arg(long, value_name = "DIR", conflicts_with = "image_features")]
    images: Option<PathBuf>,
    /// The folder that `cb data export` wrote, for a `command` model that reads CB_TRAIN to predict.
    #[arg(long, value_name = "DIR")]
    training_rows: Option<PathBuf>,
    #[command(flatten)]
    trust: TrustArgs,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    engine: EngineArgs,
}

impl ModelArgs {
    pub fn open(&self) -> Result<(ModelFolder, Engine)> {
        let model = ModelFolder::open(
            &self.model,
            &cache_folder()?,
            &env::temp_dir(),
            self.trust.trust_code,
        )?;
        if let Some(folder) = &self.training_rows {
            for name in model.manifest.model.build()?.learner_files().iter().map(Path::new) {
                require!(
                    folder.join(name).is_file(),
                    "--training-rows {} has no {}",
                    folder.display(),
                    name.display()
                );
                model.supply(name, &folder.join(name))?;
            }
        }
        Ok((model, self.engine.open_private()?))
    }

    pub fn request<'a>(&'a self, model: &'a ModelFolder) -> ModelRequest<'a> {
        ModelRequest {
            model,
            input: &self.input,
            candidates: None,
            image_features: self.image_features.as_deref(),
            images: self.images.as_deref(),
            assignments: &self.overrides.assignments,
        }
    }
}

pub fn log_messages(engine: &Engine, model: &ModelFolder, summary: &DataSummary) {
    summary.messages().for_each(|line| engine.log(&line));
    if model.manifest.simulated {
        engine.log("The model was trained on simulated data.");
    }
}
