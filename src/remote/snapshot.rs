//! A repository at one commit, whose files are fetched into the cache as they are needed.
//!
//! ```text
//! hub-v1/datasets/OWNER/NAME/REVISION.json     the commit that it is pinned to, and its files
//!                           /COMMIT/PATH       a complete, verified file
//!                           /COMMIT/PATH.part  a partial download
//! ```

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::address::Address;
use super::download::{DOWNLOADS, RemoteFile, lock, partial_path};
use super::env::env_flag;
use super::hub::HubClient;
use super::hub_cache::{self, CachedRepo};
use crate::error::bad_input;
use crate::{files, json};

#[derive(Clone, Serialize, Deserialize)]
struct PinnedRevision {
    commit: String,
    entries: Vec<RemoteFile>,
}

#[derive(Clone)]
pub struct Snapshot {
    pub address: Address,
    repo_folder: PathBuf,
    pin: PinnedRevision,
}

fn repo_folder(cache: &Path, address: &Address) -> PathBuf {
    cache.join(DOWNLOADS).join(address.repo_type()).join(&address.name)
}

fn pin_file(repo_folder: &Path, address: &Address) -> PathBuf {
    repo_folder.join(format!("{}.json", address.revision))
}

fn length(file: &Path) -> Option<u64> {
    file.metadata().ok().map(|metadata| metadata.len())
}

impl Snapshot {
    /// The snapshot that this revision is pinned to, if it has been.
    pub fn pinned(cache: &Path, address: &Address) -> Option<Self> {
        let repo_folder = repo_folder(cache, address);
        let pin = json::read(&pin_file(&repo_folder, address)).ok()?;
        Some(Self { address: address.clone(), repo_folder, pin })
    }

    /// Under `HF_HUB_OFFLINE`, the files that the Hub's own clients have cached. They may be only
    /// some of the repository's, so the revision is not pinned.
    pub fn offline(cache: &Path, address: &Address) -> Option<Self> {
        let cached = CachedRepo::of(address).filter(|_| env_flag("HF_HUB_OFFLINE"))?;
        let (commit, entries) = cached.listing(&address.revision)?;
        Some(Self {
            address: address.clone(),
            repo_folder: repo_folder(cache, address),
            pin: PinnedRevision { commit, entries },
        })
    }

    /// Pins the revision to the commit that it names now, unless it is pinned already.
    pub fn pin(cache: &Path, address: &Address) -> Result<Self> {
        let folder = repo_folder(cache, address);
        let _lock = lock(&folder)?;
        if Self::pinned(cache, address).is_none() {
            let hub = HubClient::connect(address)?;
            let commit = hub.commit()?;
            let pin = PinnedRevision { entries: hub.list(&commit)?, commit };
            files::write(&pin_file(&folder, address), serde_json::to_vec(&pin)?)?;
        }
        Self::pinned(cache, address).context("cannot read the pinned revision back")
    }

    pub fn commit(&self) -> &str {
        &self.pin.commit
    }

    /// Every file, by its path in the repository.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.pin.entries.iter().map(|entry| entry.path.as_path())
    }

    /// Where a file is once it has been fetched.
    pub fn local(&self, file: &Path) -> PathBuf {
        self.repo_folder.join(&self.pin.commit).join(file)
    }

    fn missing(&self, wanted: &[PathBuf]) -> Result<Vec<&RemoteFile>> {
        let entry = |file: &PathBuf| {
            let found = self.pin.entries.iter().find(|entry| entry.path == *file);
            found.ok_or_else(|| bad_input!("{} has no {}", self.address, file.display()))
        };
        let mut entries = wanted.iter().map(entry).collect::<Result<Vec<_>>>()?;
        entries.retain(|entry| length(&self.local(&entry.path)) != Some(entry.size));
        Ok(entries)
    }

    pub fn has(&self, wanted: &[PathBuf]) -> Result<bool> {
        Ok(self.missing(wanted)?.is_empty())
    }

    /// The smallest of these files.
    pub fn smallest(&self, files: &[PathBuf]) -> Option<PathBuf> {
        let entries = self.pin.entries.iter().filter(|entry| files.contains(&entry.path));
        Some(entries.min_by_key(|entry| entry.size)?.path.clone())
    }

    /// Downloads the missing files of `wanted`. `progress` receives the bytes done and the total.
    pub fn fetch(&self, wanted: &[PathBuf], progress: &dyn Fn(usize, usize)) -> Result<()> {
        let _lock = lock(&self.repo_folder)?;
        let cached = CachedRepo::of(&self.address);
        for entry in self.missing(wanted)? {
            if let Some(copy) =
                cached.as_ref().and_then(|cached| cached.find(&self.pin.commit, entry))
            {
                hub_cache::link(&copy, &self.local(&entry.path))?;
            }
        }
        if self.missing(wanted)?.iter().all(|entry| entry.checksum.hex().is_some()) {
            return self.download(wanted, progress);
        }
        // The user may have been granted access since the files were listed.
        let entries = HubClient::connect(&self.address)?.list(&self.pin.commit)?;
        let pin = PinnedRevision { commit: self.pin.commit.clone(), entries };
        files::write(&pin_file(&self.repo_folder, &self.address), serde_json::to_vec(&pin)?)?;
        Self { pin, ..self.clone() }.download(wanted, progress)
    }

    fn download(&self, wanted: &[PathBuf], progress: &dyn Fn(usize, usize)) -> Result<()> {
        let missing = self.missing(wanted)?;
        let total: u64 = missing.iter().map(|entry| entry.size).sum();
        let downloaded: u64 = missing
            .iter()
            .filter_map(|entry| length(&partial_path(&self.local(&entry.path))))
            .sum();
        let disk = rustix::fs::statvfs(&self.repo_folder)?;
        let [needed, free] = [total.saturating_sub(downloaded), disk.f_bavail * disk.f_frsize]
            .map(|bytes| bytes as f64 / 1e9);
        ensure!(
            needed <= free,
            "{} needs {needed:.1} GB, and the cache's disk has {free:.1} GB free; CB_CACHE_DIR moves the cache",
            self.address
        );
        let mut done = 0;
        for entry in missing {
            let report = |bytes: u64| progress((done + bytes) as usize, total as usize);
            let hub = HubClient::connect(&self.address)?;
            let open = |offset| hub.open(&self.pin.commit, &entry.path, offset);
            entry
                .download(&self.local(&entry.path), open, &report)
                .with_context(|| format!("cannot fetch {}", entry.path.display()))?;
            done += entry.size;
        }
        Ok(())
    }
}
