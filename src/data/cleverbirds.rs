//! Finds the files of a folder in the CleverBirds layout.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::config::Role;
use super::file::unreadable;
use crate::error::require;

pub const ANSWERS: &str = "participant_data";
pub const PHOTOS: &str = "image_features";

/// The answer files that `folder` has, each with its split.
pub fn answer_files(folder: &Path) -> Result<Vec<(Option<Role>, PathBuf)>> {
    let file = |role: Role| folder.join(ANSWERS).join(format!("{role}.parquet"));
    require!(file(Role::Train).is_file(), "{} does not exist", file(Role::Train).display());
    let files = Role::ALL.into_iter().map(|role| (Some(role), file(role)));
    Ok(files.filter(|(_, file)| file.is_file()).collect())
}

/// The NPZ files in `folder`, in order; none if there is no such folder.
pub fn npz_files(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let entries = folder.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut files: Vec<_> = entries.map_err(unreadable(folder))?.iter().map(|e| e.path()).collect();
    files.retain(|file| file.extension().is_some_and(|end| end.eq_ignore_ascii_case("npz")));
    files.sort();
    Ok(files)
}
