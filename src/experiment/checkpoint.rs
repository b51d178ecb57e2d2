//! `model.checkpoint`: pretrained weights, in a folder or on the Hub.

use std::path::PathBuf;

use anyhow::Result;

use crate::config::Document;
use crate::data::pretrained_model;
use crate::nn::pretrained::Checkpoint;

pub const KEY: &str = "checkpoint";
/// The keys that a checkpoint's own sizes replace.
pub const SIZES: [&str; 4] = ["width", "layers", "heads", "feed_forward"];

/// The folder that the `model` section names if there is one, and otherwise its `hf://` address.
pub fn locate(model: &Document) -> Result<Option<PathBuf>> {
    let written = model.get(KEY);
    let Some(location) = written.is_set().then(|| pretrained_model(&written)).transpose()? else {
        return Ok(None);
    };
    for file in Checkpoint::FILES.iter().filter(|_| location.exists()) {
        written.require(
            location.join(file).is_file(),
            format!("{} has no {file}", location.display()),
        )?;
    }
    Ok(Some(location))
}
