//! A repository at one commit, whose files are fetched into the cache as they are needed.
//!
//! ```text
//! hub-v1/datasets/OWNER/NAME/REVISION.json     the commit that it is pinned to, and its files
//!                           /COMMIT/PATH       a whole, verified file
//!                           /COMMIT/PATH.part  one to resume
//! ```

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use reqwest::StatusCode;
use ring::digest;
use serde::{Deserialize, Serialize};

use super::address::Address;
use super::hub::{Checksum, Entry, Hub};
use crate::error::bad_input;
use crate::{files, json};

/// How many connections in a row may break off without adding a byte.
const FRUITLESS_ATTEMPTS: usize = 3;

#[derive(Clone, Serialize, Deserialize)]
struct Pin {
    commit: String,
    entries: Vec<Entry>,
}

#[derive(Clone)]
pub struct Snapshot {
    pub address: Address,
    home: PathBuf,
    pin: Pin,
}

fn home(cache: &Path, address: &Address) -> PathBuf {
    cache.join(super::DOWNLOADS).join(address.sort()).join(&address.name)
}

fn pin_file(cache: &Path, address: &Address) -> PathBuf {
    home(cache, address).join(format!("{}.json", address.revision))
}

/// Keeps other threads and processes from fetching into `home` until it is dropped.
fn lock(home: &Path) -> Result<File> {
    fs::create_dir_all(home)?;
    let lock = File::create(home.join("lock"))?;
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
        Some(Self { address: address.clone(), home: home(cache, address), pin })
    }

    /// Pins the revision to the commit that it names now, unless it is pinned already.
    pub fn pin(cache: &Path, address: &Address) -> Result<Self> {
        let _lock = lock(&home(cache, address))?;
        if Self::pinned(cache, address).is_none() {
            let hub = Hub::connect(address)?;
            let commit = hub.commit()?;
            let pin = Pin { entries: hub.list(&commit)?, commit };
            files::write(&pin_file(cache, address), serde_json::to_vec(&pin)?)?;
        }
        Self::pinned(cache, address).context("the pin has vanished")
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
        self.home.join(&self.pin.commit).join(file)
    }

    fn missing(&self, wanted: &[PathBuf]) -> Result<Vec<&Entry>> {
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

    /// Fetches those of the files that are missing. `progress` takes the bytes done and in all.
    pub fn fetch(&self, wanted: &[PathBuf], progress: &dyn Fn(usize, usize)) -> Result<()> {
        let _lock = lock(&self.home)?;
        let missing = self.missing(wanted)?;
        let total: u64 = missing.iter().map(|entry| entry.size).sum();
        let begun: u64 = missing.iter().filter_map(|entry| length(&self.part(entry))).sum();
        let disk = rustix::fs::statvfs(&self.home)?;
        let [needed, free] = [total.saturating_sub(begun), disk.f_bavail * disk.f_frsize]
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

    fn part(&self, entry: &Entry) -> PathBuf {
        self.local(&entry.path).with_added_extension("part")
    }

    fn fetch_one(&self, entry: &Entry, progress: &dyn Fn(u64)) -> Result<()> {
        let (hub, part) = (Hub::connect(&self.address)?, self.part(entry));
        fs::create_dir_all(part.parent().expect("it is in the cache"))?;
        let mut file = File::options().create(true).append(true).open(&part)?;
        let (mut furthest, mut fruitless) = (0, 0);
        while let offset = file.metadata()?.len()
            && offset < entry.size
        {
            fruitless = if offset > furthest { 0 } else { fruitless + 1 };
            furthest = furthest.max(offset);
            ensure!(
                fruitless <= FRUITLESS_ATTEMPTS,
                "the connection keeps breaking off; run again to resume"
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
        if !is_intact(&part, entry)? {
            fs::remove_file(&part)?;
            bail!("what arrived does not match the Hub's checksum, and was discarded; run again");
        }
        file.sync_all()?;
        Ok(fs::rename(&part, self.local(&entry.path))?)
    }
}

fn is_intact(path: &Path, entry: &Entry) -> io::Result<bool> {
    let (algorithm, preamble, expected) = match &entry.checksum {
        Checksum::Sha256(hex) => (&digest::SHA256, String::new(), hex),
        Checksum::GitSha1(hex) => {
            (&digest::SHA1_FOR_LEGACY_USE_ONLY, format!("blob {}\0", entry.size), hex)
        }
    };
    let mut content = preamble.as_bytes().chain(File::open(path)?);
    let (mut hasher, mut buffer) = (digest::Context::new(algorithm), vec![0; 1 << 20]);
    while let count @ 1.. = content.read(&mut buffer)? {
        hasher.update(&buffer[..count]);
    }
    let found: String = hasher.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    Ok(found.eq_ignore_ascii_case(expected))
}
