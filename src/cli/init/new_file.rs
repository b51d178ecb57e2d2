//! Writes a project's file without replacing the user's.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::error::bad_input;
use crate::{files, messages};

/// Writes a file unless there is one. Returns whether it did.
pub fn write_new(path: &Path, text: &str) -> Result<bool> {
    let is_new = path.symlink_metadata().is_err();
    if is_new {
        files::write(path, text).map_err(|error| bad_input!("{error:#}"))?;
    } else if fs::read_to_string(path).ok().as_deref() != Some(text) {
        messages::log(&format!("kept your {}", path.display()));
    }
    Ok(is_new)
}
