//! Where things are in the cache folder.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::key::Key;

/// The cache's format. Another format gets another folder beside this one.
const BUCKET: &str = "v1";
pub const MANIFEST: &str = "manifest.json";
/// The folder beside a manifest that holds what the step wrote.
pub const FILES: &str = "files";

/// A folder whose entries each belong to one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shelf {
    Artifacts,
    Building,
    Checkpoints,
    Locks,
    Logs,
    Slurm,
}

impl Shelf {
    pub const ALL: [Self; 6] =
        [Self::Artifacts, Self::Building, Self::Checkpoints, Self::Locks, Self::Logs, Self::Slurm];
}

#[derive(Clone, Debug)]
pub struct Layout {
    pub root: PathBuf,
}

impl Layout {
    pub fn create(cache: &Path) -> io::Result<Self> {
        let layout = Self { root: std::path::absolute(cache.join(BUCKET))? };
        fs::create_dir_all(layout.leases())?;
        Shelf::ALL.into_iter().try_for_each(|shelf| fs::create_dir_all(layout.shelf(shelf)))?;
        Ok(layout)
    }

    pub fn shelf(&self, shelf: Shelf) -> PathBuf {
        self.root.join(format!("{shelf:?}").to_lowercase())
    }

    pub fn place(&self, shelf: Shelf, key: Key) -> PathBuf {
        self.shelf(shelf).join(key.to_string())
    }

    pub fn log(&self, kind: &str, key: Key) -> PathBuf {
        self.shelf(Shelf::Logs).join(format!("{}-{kind}.log", key.short()))
    }

    pub fn leases(&self) -> PathBuf {
        self.root.join("leases")
    }

    pub fn index(&self) -> PathBuf {
        self.root.join("index")
    }
}
