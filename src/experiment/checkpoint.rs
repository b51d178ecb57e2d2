//! `model.checkpoint`: pretrained weights, in a folder or on the Hub.

use std::path::PathBuf;

use anyhow::Result;

use crate::config::Document;
use crate::nn::pretrained::Checkpoint;
use crate::remote::Address;

pub const KEY: &str = "checkpoint";
/// The keys that a checkpoint's own sizes replace.
pub const SIZES: [&str; 4] = ["width", "layers", "heads", "feed_forward"];

/// The folder that the `model` section names if there is one, and otherwise its `hf://` address.
pub fn locate(model: &Document) -> Result<Option<PathBuf>> {
    let written = model.get(KEY);
    let Some(text) = written.value().as_str() else { return Ok(None) };
    match (written.existing_path(), Address::parse(text)) {
        (Ok(folder), _) => {
            for file in Checkpoint::FILES {
                written.require(
                    folder.join(file).is_file(),
                    format!("{} has no {file}", folder.display()),
                )?;
            }
            Ok(Some(folder))
        }
        (Err(_), Some(_)) => Ok(Some(
            format!("{}{}", Address::SCHEME, text.trim_start_matches(Address::SCHEME)).into(),
        )),
        (Err(missing), None) => Err(missing),
    }
}
