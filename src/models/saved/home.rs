//! What a cache remembers of each model that was trained with it. Such a model is trusted.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::{files, json};

/// The folder in the cache. Its files are named by the hash of a manifest, and so of a whole model.
const FOLDER: &str = "models-v1";

/// The places on this machine that a model came from. None of them is written into its folder.
#[derive(Default, Serialize, Deserialize)]
pub struct Home {
    /// The fit's files, which include those about learners, until the cache is emptied.
    pub fit: Option<PathBuf>,
    pub images: Option<PathBuf>,
    pub encoder: Option<PathBuf>,
    pub text_encoder: Option<PathBuf>,
}

impl Home {
    fn file(cache: &Path, manifest: &[u8]) -> PathBuf {
        cache.join(FOLDER).join(format!("{}.json", blake3::hash(manifest)))
    }

    pub(super) fn find(cache: &Path, manifest: &[u8]) -> Option<Self> {
        json::read(&Self::file(cache, manifest)).ok()
    }

    pub(super) fn record(&self, cache: &Path, manifest: &[u8]) -> Result<()> {
        files::write(&Self::file(cache, manifest), serde_json::to_vec(self)?)
    }
}
