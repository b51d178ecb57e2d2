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
pub enum CacheBucket {
    Artifacts,
    Building,
    Checkpoints,
    Locks,
    Logs,
    Slurm,
}

impl CacheBucket {
    pub const ALL: [Self; 6] =
        [Self::Artifacts, Self::Building, Self::Checkpoints, Self::Locks, Self::Logs, Self::Slurm];
}

#[derive(Clone, Debug)]
pub struct CacheLayout {
    pub root: PathBuf,
}

impl CacheLayout {
    pub fn create(cache: &Path) -> io::Result<Self> {
        let layout = Self { root: std::path::absolute(cache.join(BUCKET))? };
        fs::create_dir_all(layout.leases())?;
        CacheBucket::ALL
            .into_iter()
            .try_for_each(|shelf| fs::create_dir_all(layout.shelf(shelf)))?;
        Ok(layout)
    }

    pub fn shelf(&self, shelf: CacheBucket) -> PathBuf {
        self.root.join(format!("{shelf:?}").to_lowercase())
    }

    pub fn place(&self, shelf: CacheBucket, key: Key) -> PathBuf {
        self.shelf(shelf).join(key.to_string())
    }

    pub fn log(&self, kind: &str, key: Key) -> PathBuf {
        self.shelf(CacheBucket::Logs).join(format!("{}-{kind}.log", key.short()))
    }

    pub fn leases(&self) -> PathBuf {
        self.root.join("leases")
    }

    pub fn index(&self) -> PathBuf {
        self.root.join("index")
    }
}
