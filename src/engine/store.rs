//! The artifact store. Artifacts are built in a staging folder, renamed into place, and verified
//! before each use.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW};

use super::artifact::{Artifact, ArtifactManifest};
use super::index::CacheIndex;
use super::interrupt::{self, POLL_INTERVAL};
use super::key::{Digest, Input, Key};
use super::layout::{CacheBucket, CacheLayout, FILES, MANIFEST};
use super::lease::Lease;
use super::usage::Usage;
use crate::{files, json};

pub struct ArtifactStore {
    pub layout: CacheLayout,
    index: CacheIndex,
    lease: Lease,
}

impl ArtifactStore {
    pub fn open(cache: &Path) -> Result<Self> {
        let layout = CacheLayout::create(cache)?;
        Ok(Self { index: CacheIndex::open(layout.index()), lease: Lease::create(&layout)?, layout })
    }

    /// The artifact of `key`, if all its files are present and unchanged. The key is leased until
    /// this process exits, so garbage collection keeps it.
    pub fn find(&self, key: Key) -> Option<Artifact> {
        // Cached results must stay usable on a full disk.
        let _ = self.lease.add(key);
        let artifact_folder = self.layout.entry_path(CacheBucket::Artifacts, key);
        mark_used(&artifact_folder)?;
        let entry = manifest_index_key(key);
        let verify = |manifest: ArtifactManifest| {
            let folder = artifact_folder.join(FILES);
            let matches =
                |(file, digest)| self.digest(&folder.join(file)).ok().as_ref() == Some(digest);
            let is_intact = manifest.files.iter().all(matches);
            is_intact.then(|| Artifact { folder, manifest: Arc::new(manifest) })
        };
        self.index.get(&entry).and_then(verify).or_else(|| {
            let artifact = verify(json::read(&artifact_folder.join(MANIFEST)).ok()?)?;
            self.index.put(&entry, &artifact.manifest).ok()?;
            Some(artifact)
        })
    }

    /// Blocks until no other process is building `key`, and locks it.
    pub fn lock(&self, key: Key) -> Result<BuildLock<'_>> {
        let lock = File::create(self.layout.entry_path(CacheBucket::Locks, key))?;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(BuildLock { store: self, key, lock }),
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

    /// A file's hash, cached by its inode, size and change time.
    pub fn digest(&self, path: &Path) -> Result<Digest> {
        let metadata = fs::metadata(path)?;
        let (entry, stamp) = file_identity(&metadata);
        match self.index.get(&entry) {
            Some((cached_stamp, digest)) if stamp == cached_stamp => Ok(digest),
            _ => {
                // A file changed just now may change again within one tick of a coarse clock.
                let changed = SystemTime::UNIX_EPOCH + Duration::from_secs(metadata.ctime() as u64);
                let is_stable = changed.elapsed().is_ok_and(|age| age > Duration::from_secs(2));
                let digest = Digest::of_file(&File::open(path)?)?;
                if is_stable {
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

/// Records a use in the modification time of an artifact's folder. `None` if the folder is missing.
fn mark_used(artifact_folder: &Path) -> Option<()> {
    let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
    let times = Timestamps { last_access: now, last_modification: now };
    let touched = rustix::fs::utimensat(CWD, artifact_folder, &times, AtFlags::empty());
    (touched.is_ok() || artifact_folder.exists()).then_some(())
}

pub fn manifest_index_key(key: impl std::fmt::Display) -> String {
    format!("manifest/{key}")
}

/// A file's key in the index, and the size and change time for which its cached hash is valid.
pub type FileIdentity = (String, (u64, i64, i64));

pub fn file_identity(file: &Metadata) -> FileIdentity {
    (format!("file/{}/{}", file.dev(), file.ino()), (file.size(), file.ctime(), file.ctime_nsec()))
}

/// An exclusive, cross-process lock for building one key.
pub struct BuildLock<'a> {
    store: &'a ArtifactStore,
    pub key: Key,
    pub lock: File,
}

impl BuildLock<'_> {
    pub fn entry_path(&self, bucket: CacheBucket) -> PathBuf {
        self.store.layout.entry_path(bucket, self.key)
    }

    /// Creates an empty staging folder. Its path includes the process id, so that a worker left
    /// over from a killed process cannot write into it.
    pub fn create_output_folder(&self) -> Result<PathBuf> {
        files::remove(&self.entry_path(CacheBucket::Building))?;
        let out =
            self.entry_path(CacheBucket::Building).join(std::process::id().to_string()).join(FILES);
        fs::create_dir_all(&out)?;
        Ok(out)
    }

    /// Publishes the folder `out` as the key's artifact, replacing a damaged one.
    pub fn commit(
        self,
        out: &Path,
        kind: &str,
        subject: &str,
        usage: Usage,
        observed: Option<Digest>,
    ) -> Result<Artifact> {
        let (index, staging) =
            (&self.store.index, out.parent().expect("the output folder has a parent"));
        let mut files = BTreeMap::new();
        for name in files::list_recursive(out)? {
            let file = File::open(out.join(&name))?;
            file.sync_all()?;
            let digest = Digest::of_file(&file)?;
            let (entry, stamp) = file_identity(&file.metadata()?);
            index.put(&entry, &(stamp, digest))?;
            files.insert(name, digest);
        }
        let manifest =
            ArtifactManifest { kind: kind.into(), subject: subject.into(), usage, files, observed };
        json::write(&staging.join(MANIFEST), &manifest)?;

        let artifact_folder = self.entry_path(CacheBucket::Artifacts);
        files::remove(&artifact_folder)?;
        fs::rename(staging, &artifact_folder)
            .with_context(|| format!("cannot create {}", artifact_folder.display()))?;
        index.put(&manifest_index_key(self.key), &manifest)?;
        for bucket in [CacheBucket::Checkpoints, CacheBucket::Slurm] {
            // If this fails, `cb cache gc` deletes them later.
            let _ = files::remove(&self.entry_path(bucket));
        }
        Ok(Artifact { folder: artifact_folder.join(FILES), manifest: Arc::new(manifest) })
    }
}

impl Drop for BuildLock<'_> {
    fn drop(&mut self) {
        // If this fails, the next build of the key removes the folder.
        let _ = files::remove(&self.entry_path(CacheBucket::Building));
    }
}
