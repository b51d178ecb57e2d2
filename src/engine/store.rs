//! The cache folder: artifacts are built aside, renamed into place, and checked before each use.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW};

use super::artifact::{Artifact, Manifest};
use super::index::Index;
use super::interrupt::{self, POLL_INTERVAL};
use super::key::{Digest, Input, Key};
use super::layout::{CacheBucket, CacheLayout, FILES, MANIFEST};
use super::lease::Lease;
use crate::{files, json};

pub struct Store {
    pub layout: CacheLayout,
    index: Index,
    lease: Lease,
}

impl Store {
    pub fn open(cache: &Path) -> Result<Self> {
        let layout = CacheLayout::create(cache)?;
        Ok(Self { index: Index::open(layout.index()), lease: Lease::begin(&layout)?, layout })
    }

    /// The artifact of `key`, if all its files are there and unchanged. From now until this process
    /// ends, nothing of that key is collected.
    pub fn find(&self, key: Key) -> Option<Artifact> {
        // A full disk must not stand in the way of what is cached.
        let _ = self.lease.add(key);
        let home = self.layout.place(CacheBucket::Artifacts, key);
        mark_used(&home)?;
        let entry = manifest_entry(key);
        let intact = |manifest: Manifest| {
            let folder = home.join(FILES);
            let matches =
                |(file, digest)| self.digest(&folder.join(file)).ok().as_ref() == Some(digest);
            let whole = manifest.files.iter().all(matches);
            whole.then(|| Artifact { folder, manifest: Arc::new(manifest) })
        };
        self.index.get(&entry).and_then(intact).or_else(|| {
            let artifact = intact(json::read(&home.join(MANIFEST)).ok()?)?;
            self.index.put(&entry, &artifact.manifest).ok()?;
            Some(artifact)
        })
    }

    /// Waits until no other process is building `key`. The claim ends when it is dropped.
    pub fn claim(&self, key: Key) -> Result<Claim<'_>> {
        let lock = File::create(self.layout.place(CacheBucket::Locks, key))?;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Claim { store: self, key, lock }),
                Err(TryLockError::WouldBlock) => interrupt::sleep(POLL_INTERVAL)?,
                Err(TryLockError::Error(error)) => {
                    return Err(error).context("the cache's file system has no working locks");
                }
            }
        }
    }

    /// A file or folder from outside the cache, as an input.
    pub fn input(&self, path: &Path) -> Result<Input> {
        let content = if path.is_dir() {
            let files = files::list_recursive(path)?;
            let digests =
                files.iter().map(|file| Ok((file.as_path(), self.digest(&path.join(file))?)));
            Digest::of_folder(digests.collect::<Result<Vec<_>>>()?)
        } else {
            self.digest(path)?
        };
        Ok(Input::new(path.to_owned(), content))
    }

    /// A file's hash, remembered by its inode, size and change time.
    fn digest(&self, path: &Path) -> Result<Digest> {
        let metadata = fs::metadata(path)?;
        let (entry, stamp) = identify(&metadata);
        match self.index.get(&entry) {
            Some((known, digest)) if stamp == known => Ok(digest),
            _ => {
                // A file changed just now may change again within one tick of a coarse clock.
                let changed = SystemTime::UNIX_EPOCH + Duration::from_secs(metadata.ctime() as u64);
                let settled = changed.elapsed().is_ok_and(|age| age > Duration::from_secs(2));
                let digest = Digest::of_file(&File::open(path)?)?;
                if settled {
                    self.index.put(&entry, &(stamp, digest))?;
                }
                Ok(digest)
            }
        }
    }

    pub fn save_index(&self) -> Result<()> {
        self.index.save()
    }
}

/// Sets the time of an artifact's folder, which is when it was last used. `None` if there is none.
fn mark_used(home: &Path) -> Option<()> {
    let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
    let times = Timestamps { last_access: now, last_modification: now };
    let touched = rustix::fs::utimensat(CWD, home, &times, AtFlags::empty());
    (touched.is_ok() || home.exists()).then_some(())
}

pub fn manifest_entry(key: impl std::fmt::Display) -> String {
    format!("manifest/{key}")
}

/// A file's entry in the index, and the state that its hash holds for.
pub fn identify(file: &Metadata) -> (String, (u64, i64, i64)) {
    (format!("file/{}/{}", file.dev(), file.ino()), (file.size(), file.ctime(), file.ctime_nsec()))
}

/// The sole right to build one key.
pub struct Claim<'a> {
    store: &'a Store,
    pub key: Key,
    pub lock: File,
}

impl Claim<'_> {
    pub fn place(&self, shelf: CacheBucket) -> PathBuf {
        self.store.layout.place(shelf, self.key)
    }

    /// An empty folder to build in. It is this process's own, so that the worker of a coordinator
    /// that was killed a moment ago cannot write into it.
    pub fn begin(&self) -> Result<PathBuf> {
        files::remove(&self.place(CacheBucket::Building))?;
        let out =
            self.place(CacheBucket::Building).join(std::process::id().to_string()).join(FILES);
        fs::create_dir_all(&out)?;
        Ok(out)
    }

    /// Makes the folder `out` the key's artifact, in place of a damaged one if there is any.
    pub fn commit(self, out: &Path, kind: &str, subject: &str, seconds: f64) -> Result<Artifact> {
        let (index, built) = (&self.store.index, out.parent().expect("it is named FILES"));
        let mut files = BTreeMap::new();
        for name in files::list_recursive(out)? {
            let file = File::open(out.join(&name))?;
            file.sync_all()?;
            let digest = Digest::of_file(&file)?;
            let (entry, stamp) = identify(&file.metadata()?);
            index.put(&entry, &(stamp, digest))?;
            files.insert(name, digest);
        }
        let manifest = Manifest { kind: kind.into(), subject: subject.into(), seconds, files };
        json::write(&built.join(MANIFEST), &manifest)?;

        let home = self.place(CacheBucket::Artifacts);
        files::remove(&home)?;
        fs::rename(built, &home).with_context(|| format!("cannot create {}", home.display()))?;
        index.put(&manifest_entry(self.key), &manifest)?;
        for shelf in [CacheBucket::Checkpoints, CacheBucket::Slurm] {
            // What stays behind is for `cb cache gc`.
            let _ = files::remove(&self.place(shelf));
        }
        Ok(Artifact { folder: home.join(FILES), manifest: Arc::new(manifest) })
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        // What cannot be removed now is removed by the next claim on this key.
        let _ = files::remove(&self.place(CacheBucket::Building));
    }
}
