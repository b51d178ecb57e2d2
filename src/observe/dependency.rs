//! What a program's result was seen to depend on.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

/// A path is relative if it is inside the program's working folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dependency {
    /// The content of one of the user's files.
    File(PathBuf),
    /// The [`Stamp`] of an installed file. Hashing PyTorch alone would take seconds.
    Installed(PathBuf),
    /// The names in a folder.
    Listing(PathBuf),
    /// Whether a path exists.
    Presence(PathBuf),
    /// The value of an environment variable.
    Variable(String),
    /// Which program of this name the `PATH` leads to.
    Program(String),
    /// Where the working folder is, since a file outside it may have been named relative to it.
    WorkingDir,
    /// Anything, since the program could not be observed.
    Unknown,
}

/// A file's size and time of modification.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp(u64, i64, i64);

impl Stamp {
    /// `None` unless there is a regular file at `path`.
    pub fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok().filter(|file| file.is_file())?;
        Some(Self(file.size(), file.mtime(), file.mtime_nsec()))
    }
}

/// All that the programs of one job read.
#[derive(Default, Serialize, Deserialize)]
pub struct Reads {
    pub dependencies: BTreeSet<Dependency>,
    /// The user's files by their absolute paths, as they were when first opened.
    pub files: BTreeMap<PathBuf, Stamp>,
}

impl Reads {
    /// Fails if one of the user's files has been edited since it was opened.
    pub fn require_unchanged(&self) -> Result<()> {
        for (file, stamp) in &self.files {
            let is_same = Stamp::of(file).is_none_or(|now| now == *stamp);
            ensure!(is_same, "{} changed during this run; start it again", file.display());
        }
        Ok(())
    }
}
