//! What a saved model keeps of the encoder that its image features came from.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::data::DataConfig;
use crate::engine::Engine;
use crate::error::require;
use crate::json;
use crate::pipeline::data::Dataset;

#[derive(Serialize, Deserialize)]
pub struct SavedEncoder {
    format: u32,
    /// Its absolute path, or its address at one commit.
    pub encoder: PathBuf,
    /// The BLAKE3 hashes of its config, weights and preprocessing.
    hashes: [String; 3],
    /// The folder of the training images.
    pub images: PathBuf,
}

impl SavedEncoder {
    pub const FILE: &str = "image_encoder.json";
    const FORMAT: u32 = 1;

    /// Writes the file if the model `reads_images` that were encoded.
    pub fn export(
        engine: &Engine,
        dataset: &Dataset,
        data: &DataConfig,
        reads_images: bool,
        model: &Path,
    ) -> Result<()> {
        let encoder = reads_images.then(|| dataset.encoder(engine)).transpose()?.flatten();
        let Some((encoder, images)) = encoder.zip(data.images.as_ref()) else {
            return Ok(());
        };
        let (hashes, images) = (encoder.hashes(), std::path::absolute(images)?);
        json::write(
            &model.join(Self::FILE),
            &Self { format: Self::FORMAT, encoder: encoder.location, hashes, images },
        )
    }

    pub fn read(model: &Path) -> Result<Option<Self>> {
        let file = model.join(Self::FILE);
        let saved: Option<Self> = file.exists().then(|| json::read(&file)).transpose()?;
        let is_known = saved.as_ref().is_none_or(|saved| saved.format <= Self::FORMAT);
        require!(is_known, "{} was written by a later release of cb", file.display());
        Ok(saved)
    }

    /// Fails if the data set's images are encoded by another encoder.
    pub fn require_same(&self, engine: &Engine, dataset: &Dataset) -> Result<()> {
        let Some(found) = dataset.encoder(engine)? else { return Ok(()) };
        require!(
            found.hashes() == self.hashes,
            "the files of the encoder {} differ from those of {} that the model was trained with",
            found.location.display(),
            self.encoder.display()
        );
        Ok(())
    }
}
