//! Downloads one file, resuming where an earlier attempt stopped, and checks its hash.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use reqwest::StatusCode;
use reqwest::blocking::Response;
use ring::digest;
use serde::{Deserialize, Serialize};

/// The cache folder for downloads.
pub const DOWNLOADS: &str = "hub-v1";
/// How many connections in a row may break off without adding a byte.
const MAX_STALLED_ATTEMPTS: usize = 3;

/// A file on a server.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RemoteFile {
    pub path: PathBuf,
    pub size: u64,
    pub checksum: Checksum,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Checksum {
    /// The hash of the content.
    Sha256(String),
    /// The hash of the Git blob, which the Hub gives for files outside Git LFS.
    GitSha1(String),
}

impl Checksum {
    /// `None` if it is unknown. A gated repository lists asterisks until access is granted.
    pub fn hex(&self) -> Option<&str> {
        let (Self::Sha256(hex) | Self::GitSha1(hex)) = self;
        (!hex.is_empty() && hex.chars().all(|c| c.is_ascii_hexdigit())).then_some(hex)
    }
}

/// Where the bytes of an unfinished download of `target` are.
pub fn partial_path(target: &Path) -> PathBuf {
    target.with_added_extension("part")
}

/// Locks a folder against other threads and processes until the file is dropped.
pub fn lock(folder: &Path) -> Result<File> {
    fs::create_dir_all(folder)?;
    let lock = File::create(folder.join("lock"))?;
    lock.lock()?;
    Ok(lock)
}

impl RemoteFile {
    /// `open` requests the file from an offset, and `progress` receives the bytes done.
    pub fn download(
        &self,
        target: &Path,
        open: impl Fn(u64) -> Result<Response>,
        progress: &dyn Fn(u64),
    ) -> Result<()> {
        let partial = partial_path(target);
        fs::create_dir_all(partial.parent().expect("it is in the cache"))?;
        let mut file = File::options().create(true).append(true).open(&partial)?;
        let (mut furthest, mut stalled) = (0, 0);
        while let offset = file.metadata()?.len()
            && offset < self.size
        {
            stalled = if offset > furthest { 0 } else { stalled + 1 };
            furthest = furthest.max(offset);
            ensure!(
                stalled <= MAX_STALLED_ATTEMPTS,
                "the connection keeps dropping; run again to resume"
            );
            let mut response = open(offset)?;
            let mut written =
                if response.status() == StatusCode::PARTIAL_CONTENT { offset } else { 0 };
            file.set_len(written)?;
            let mut buffer = vec![0; 1 << 20];
            // A broken connection ends this loop as the end of the file does.
            while written < self.size
                && let Ok(count @ 1..) = response.read(&mut buffer)
            {
                file.write_all(&buffer[..count])?;
                written += count as u64;
                progress(written);
            }
        }
        if !self.matches(&partial)? {
            fs::remove_file(&partial)?;
            bail!("the download does not match its checksum, and was discarded; run again");
        }
        file.sync_all()?;
        Ok(fs::rename(&partial, target)?)
    }

    /// Whether a local file has this file's content, or its size if the checksum is unknown.
    pub fn matches(&self, path: &Path) -> io::Result<bool> {
        if path.metadata()?.len() != self.size {
            return Ok(false);
        }
        let Some(expected) = self.checksum.hex() else { return Ok(true) };
        let (algorithm, header) = match &self.checksum {
            Checksum::Sha256(_) => (&digest::SHA256, String::new()),
            Checksum::GitSha1(_) => {
                (&digest::SHA1_FOR_LEGACY_USE_ONLY, format!("blob {}\0", self.size))
            }
        };
        let mut content = header.as_bytes().chain(File::open(path)?);
        let (mut hasher, mut buffer) = (digest::Context::new(algorithm), vec![0; 1 << 20]);
        while let count @ 1.. = content.read(&mut buffer)? {
            hasher.update(&buffer[..count]);
        }
        let found: String =
            hasher.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(found.eq_ignore_ascii_case(expected))
    }
}
