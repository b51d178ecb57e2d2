//! Streams image features out of NPZ files into a store for each split.

use std::path::Path;

use anyhow::{Context, Result};

use super::store::ImageStores;
use crate::data::io::{normalize_id, npz};
use crate::error::require;

pub struct FeatureFiles<'a> {
    pub files: Vec<&'a Path>,
    /// A substring of the name of the matrix to read, if a file has several.
    pub array: Option<&'a str>,
}

/// Writes every split's store in one pass over the files. Returns the warnings.
pub fn import(
    source: &FeatureFiles,
    mut stores: ImageStores,
    progress: impl Fn(usize),
) -> Result<Vec<String>> {
    for (done, path) in source.files.iter().enumerate() {
        progress(done);
        npz::read(path, source.array, |id, features| {
            stores
                .put(normalize_id(id.trim()), features)
                .with_context(|| path.display().to_string())
        })?;
    }
    require!(!stores.is_empty(), "no id in the image features matches an item of the answers");
    stores.finish()
}
