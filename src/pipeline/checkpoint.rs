//! `model.checkpoint`: pretrained weights, which a fit is keyed by in place of their address.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::chain::Pipeline;
use crate::config::Document;
use crate::engine::Input;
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

impl Pipeline<'_> {
    /// The checkpoint's config and weights.
    pub fn checkpoint(&self, path: &Path) -> Result<[Input; 2]> {
        let files = self.obtain(&self.place(path)?, &Checkpoint::FILES.map(PathBuf::from))?;
        Ok([self.engine.input(&files[0])?, self.engine.input(&files[1])?])
    }
}
