//! The files of a pretrained model.

use std::path::Path;

/// The paths of a Hugging Face safetensors checkpoint.
pub struct Checkpoint<'a> {
    pub config: &'a Path,
    pub weights: &'a Path,
}

impl Checkpoint<'_> {
    pub const FILES: [&'static str; 2] = ["config.json", "model.safetensors"];
}
