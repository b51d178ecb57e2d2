//! The paths inside the cache folder.
//!
//! ```text
//! runs-v1/               each run's last settings and file hashes, for `cb check`
//! v1/artifacts/<key>/    manifest.json and files/
//! v1/building/<key>/     work in progress, renamed into artifacts/ when it is complete
//! v1/checkpoints/<key>   a network's state, with a checksum
//! v1/slurm/<key>/        a job's request, messages and work in progress
//! v1/locks/<key>         held while a key is built
//! v1/leases/             the keys that each running command uses
//! v1/logs/               one file per job; past 4 MB, only its first and last megabyte
//! v1/index/              sled: key -> manifest, and file -> hash
//! hub-v1/                downloads, by repository and commit; they resume in place
//! vectors-v1/            the vector of each image and text, for each encoder
//! replies-v1/            LLM replies, which were paid for
//! events-v1/             event logs
//! ```
//!
//! Every file of an artifact is checked against its manifest before use. Hashes are cached by inode,
//! size and change time, so that costs one `stat`. Only one process can open sled at a time, so each
//! reads the index when it starts and writes its changes when it exits, under a file lock. A damaged
//! index is rebuilt from the manifests, and workers never open it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::key::Key;

/// The versioned top-level folder. A new cache format gets a new folder.
const FORMAT_FOLDER: &str = "v1";
pub const MANIFEST: &str = "manifest.json";
/// The folder beside a manifest that holds what the step wrote.
pub const FILES: &str = "files";

/// A cache folder whose entries are named by key. The folder has the variant's name in lower case.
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
        let layout = Self { root: std::path::absolute(cache.join(FORMAT_FOLDER))? };
        fs::create_dir_all(layout.leases())?;
        CacheBucket::ALL
            .into_iter()
            .try_for_each(|bucket| fs::create_dir_all(layout.bucket(bucket)))?;
        Ok(layout)
    }

    pub fn bucket(&self, bucket: CacheBucket) -> PathBuf {
        self.root.join(format!("{bucket:?}").to_lowercase())
    }

    pub fn entry_path(&self, bucket: CacheBucket, key: Key) -> PathBuf {
        self.bucket(bucket).join(key.to_string())
    }

    pub fn log(&self, kind: &str, key: Key) -> PathBuf {
        self.bucket(CacheBucket::Logs).join(format!("{}-{kind}.log", key.short()))
    }

    pub fn leases(&self) -> PathBuf {
        self.root.join("leases")
    }

    pub fn index(&self) -> PathBuf {
        self.root.join("index")
    }
}
