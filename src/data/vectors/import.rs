//! Streams vectors out of NPZ files.

use std::path::Path;

use anyhow::{Context, Result};

use super::store::VectorStores;
use crate::data::io::{normalize_id, npz};

pub struct ArrayFiles<'a> {
    pub files: Vec<&'a Path>,
    /// A substring of the name of the matrix to read, if a file has several.
    pub array: Option<&'a str>,
}

/// Fills every store in one pass over the files.
pub fn import(
    source: &ArrayFiles,
    stores: &mut VectorStores,
    progress: impl Fn(usize),
) -> Result<()> {
    for (done, path) in source.files.iter().enumerate() {
        progress(done);
        npz::read(path, source.array, |id, vector| {
            stores.put(normalize_id(id.trim()), vector).with_context(|| path.display().to_string())
        })?;
    }
    Ok(())
}
