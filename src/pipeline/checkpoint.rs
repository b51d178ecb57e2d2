//! `model.checkpoint`: pretrained weights, which a fit is keyed by in place of their address.

use std::path::PathBuf;

use anyhow::Result;

use super::chain::Pipeline;
use super::steps::download::Download;
use crate::config::Document;
use crate::engine::Input;
use crate::hub::Repository;
use crate::nn::pretrained::Checkpoint;

pub const KEY: &str = "checkpoint";
/// The keys that a checkpoint's own sizes replace.
pub const SIZES: [&str; 4] = ["width", "layers", "heads", "feed_forward"];

#[derive(Clone, Debug)]
pub enum CheckpointSource {
    Folder(PathBuf),
    Hub(Repository),
}

impl CheckpointSource {
    /// A folder if there is one, and otherwise a name on the Hub.
    pub fn load(model: &Document) -> Result<Option<Self>> {
        let written = model.get(KEY);
        let Some(text) = written.value().as_str() else { return Ok(None) };
        let address = text.trim_start_matches("hf://");
        match written.existing_path() {
            Ok(folder) => {
                for file in Checkpoint::FILES {
                    written.require(
                        folder.join(file).is_file(),
                        format!("{} has no {file}", folder.display()),
                    )?;
                }
                Ok(Some(Self::Folder(folder)))
            }
            Err(_) if Repository::is_address(address) => {
                Ok(Some(Self::Hub(Repository::new(address))))
            }
            Err(missing) => Err(missing),
        }
    }
}

impl Pipeline<'_> {
    /// The checkpoint's config and weights.
    pub(super) fn checkpoint(&self, source: &CheckpointSource) -> Result<[Input; 2]> {
        let [config, weights] = Checkpoint::FILES;
        Ok(match source {
            CheckpointSource::Folder(folder) => [
                self.engine.input(&folder.join(config))?,
                self.engine.input(&folder.join(weights))?,
            ],
            CheckpointSource::Hub(repository) => {
                let step = Download {
                    repository: repository.clone(),
                    files: vec![config.into(), weights.into()],
                };
                let files = self.engine.run(&step, &repository.name)?;
                [files.part(config), files.part(weights)]
            }
        })
    }
}
