//! A repository at one commit, whose files are fetched into the cache as they are needed.
//!
//! ```text
//! hub-v1/datasets/OWNER/NAME/REVISION.json     the commit that it is pinned to, and its files
//!                           /COMMIT/PATH       a complete, verified file
//!                           /COMMIT/PATH.part  a partial download
//! ```

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use reqwest::StatusCode;
use ring::digest;
use serde::{Deserialize, Serialize};

use super::address::Address;
use super::hub::{Checksum, HubClient, RepoFile};
use crate::error::bad_input;
use crate::{files, json};

/// The cache folder for downloads.
/// How many consecutive connections may drop without any progress.
pub const DOWNLOADS: &str = "hub-v1";
/// How many connections in a row may break off without adding a byte.
const MAX_STALLED_ATTEMPTS: usize = 3;

#[derive(Clone, Serialize, Deserialize)]
struct PinnedRevision {
    commit: String,
    entries: Vec<RepoFile>,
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

fn pin_file(cache: &Path, address: &Address) -> PathBuf {
    repo_folder(cache, address).join(format!("{}.json", address.revision))
}

/// Locks a repository's folder against other threads and processes until the file is dropped.
fn lock(repo_folder: &Path) -> Result<File> {
    fs::create_dir_all(repo_folder)?;
    let lock = File::create(repo_folder.join("lock"))?;
    lock.lock()?;
    Ok(lock)
}

fn length(file: &Path) -> Option<u64> {
    file.metadata().ok().map(|metadata| metadata.len())
}

impl Snapshot {
    /// The snapshot that this revision is pinned to, if it has been.
    pub fn pinned(cache: &Path, address: &Address) -> Option<Self> {
        let pin = json::read(&pin_file(cache, address)).ok()?;
        Some(Self { address: address.clone(), repo_folder: repo_folder(cache, address), pin })
    }

    /// Pins the revision to the commit that it names now, unless it is pinned already.
    pub fn pin(cache: &Path, address: &Address) -> Result<Self> {
        let _lock = lock(&repo_folder(cache, address))?;
        if Self::pinned(cache, address).is_none() {
            let hub = HubClient::connect(address)?;
            let commit = hub.commit()?;
            let pin = PinnedRevision { entries: hub.list(&commit)?, commit };
            files::write(&pin_file(cache, address), serde_json::to_vec(&pin)?)?;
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

    fn missing(&self, wanted: &[PathBuf]) -> Result<Vec<&RepoFile>> {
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

    /// Downloads the missing files of `wanted`. `progress` receives the bytes done and the total.
    pub fn fetch(&self, wanted: &[PathBuf], progress: &dyn Fn(usize, usize)) -> Result<()> {
        let _lock = lock(&self.repo_folder)?;
        let missing = self.missing(wanted)?;
        let total: u64 = missing.iter().map(|entry| entry.size).sum();
        let downloaded: u64 =
            missing.iter().filter_map(|entry| length(&self.partial_path(entry))).sum();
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
            self.fetch_one(entry, &report)
                .with_context(|| format!("cannot fetch {}", entry.path.display()))?;
            done += entry.size;
        }
        Ok(())
    }

    fn partial_path(&self, entry: &RepoFile) -> PathBuf {
        self.local(&entry.path).with_added_extension("part")
    }

    fn fetch_one(&self, entry: &RepoFile, progress: &dyn Fn(u64)) -> Result<()> {
        let (hub, partial) = (HubClient::connect(&self.address)?, self.partial_path(entry));
        fs::create_dir_all(partial.parent().expect("it is in the cache"))?;
        let mut file = File::options().create(true).append(true).open(&partial)?;
        let (mut furthest, mut stalled) = (0, 0);
        while let offset = file.metadata()?.len()
            && offset < entry.size
        {
            stalled = if offset > furthest { 0 } else { stalled + 1 };
            furthest = furthest.max(offset);
            ensure!(
                stalled <= MAX_STALLED_ATTEMPTS,
                "the connection keeps dropping; run again to resume"
            );
            let mut response = hub.open(&self.pin.commit, &entry.path, offset)?;
            let mut written =
                if response.status() == StatusCode::PARTIAL_CONTENT { offset } else { 0 };
            file.set_len(written)?;
            let mut buffer = vec![0; 1 << 20];
            // A broken connection ends this loop as the end of the file does.
            while written < entry.size
                && let Ok(count @ 1..) = response.read(&mut buffer)
            {
                file.write_all(&buffer[..count])?;
                written += count as u64;
                progress(written);
            }
        }
        if !is_intact(&partial, entry)? {
            fs::remove_file(&partial)?;
            bail!("the download does not match the Hub's checksum, and was discarded; run again");
        }
        file.sync_all()?;
        Ok(fs::rename(&partial, self.local(&entry.path))?)
    }
}

fn is_intact(path: &Path, entry: &RepoFile) -> io::Result<bool> {
    let (algorithm, header, expected) = match &entry.checksum {
        Checksum::Sha256(hex) => (&digest::SHA256, String::new(), hex),
        Checksum::GitSha1(hex) => {
            (&digest::SHA1_FOR_LEGACY_USE_ONLY, format!("blob {}\0", entry.size), hex)
        }
    };
    let mut content = header.as_bytes().chain(File::open(path)?);
    let (mut hasher, mut buffer) = (digest::Context::new(algorithm), vec![0; 1 << 20]);
    while let count @ 1.. = content.read(&mut buffer)? {
        hasher.update(&buffer[..count]);
    }
    let found: String = hasher.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    Ok(found.eq_ignore_ascii_case(expected))
}
