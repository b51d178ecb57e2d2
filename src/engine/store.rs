//! The cache folder: artifacts are built aside, renamed into place, and checked before each use.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use super::artifact::{Artifact, Manifest};
use super::index::Index;
use super::key::{Digest, Input, Key};
use crate::{files, json};

/// The cache's format. Another format gets another folder beside this one.
const BUCKET: &str = "v1";
const MANIFEST: &str = "manifest.json";
const FILES: &str = "files";

pub struct Store {
    root: PathBuf,
    index: Index,
}

impl Store {
    pub fn open(cache: &Path) -> Result<Self> {
        let root = std::path::absolute(cache.join(BUCKET))?;
        for folder in ["artifacts", "building", "locks", "logs"] {
            fs::create_dir_all(root.join(folder))?;
        }
        Ok(Self { index: Index::open(root.join("index"))?, root })
    }

    fn place(&self, folder: &str, key: Key) -> PathBuf {
        self.root.join(folder).join(key.to_string())
    }

    pub fn log_path(&self, kind: &str, key: Key) -> PathBuf {
        self.root.join("logs").join(format!("{kind}-{key:.16}.log", key = key.to_string()))
    }

    /// The artifact of `key`, if all its files are there and unchanged.
    pub fn find(&self, key: Key) -> Option<Artifact> {
        let home = self.place("artifacts", key);
        let entry = format!("manifest/{key}");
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
        let lock = File::create(self.place("locks", key))?;
        lock.lock()?;
        Ok(Claim { store: self, key, building: self.place("building", key), _lock: lock })
    }

    /// A file or folder from outside the cache, as an input.
    pub fn input(&self, path: &Path) -> Result<Input> {
        let content = if path.is_dir() {
            let files = files::below(path)?;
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
                let digest = hash(&File::open(path)?)?;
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

/// A file's entry in the index, and the state that its hash holds for.
fn identify(file: &Metadata) -> (String, (u64, i64, i64)) {
    (format!("file/{}/{}", file.dev(), file.ino()), (file.size(), file.ctime(), file.ctime_nsec()))
}

fn hash(file: &File) -> io::Result<Digest> {
    Ok(Digest(blake3::Hasher::new().update_reader(file)?.finalize()))
}

/// The sole right to build one key.
pub struct Claim<'a> {
    store: &'a Store,
    key: Key,
    building: PathBuf,
    _lock: File,
}

impl Claim<'_> {
    /// An empty folder to build in.
    pub fn begin(&self) -> Result<PathBuf> {
        remove_if_present(&self.building)?;
        let out = self.building.join(FILES);
        fs::create_dir_all(&out)?;
        Ok(out)
    }

    /// Makes what was built the key's artifact, in place of a damaged one if there is any.
    pub fn commit(self, kind: &str, seconds: f64) -> Result<Artifact> {
        let Self { store, key, building, .. } = &self;
        let mut files = BTreeMap::new();
        for name in files::below(&building.join(FILES))? {
            let file = File::open(building.join(FILES).join(&name))?;
            file.sync_all()?;
            let digest = hash(&file)?;
            let (entry, stamp) = identify(&file.metadata()?);
            store.index.put(&entry, &(stamp, digest))?;
            files.insert(name, digest);
        }
        let manifest = Manifest { kind: kind.to_owned(), seconds, files };
        json::write(&building.join(MANIFEST), &manifest)?;

        let home = store.place("artifacts", *key);
        remove_if_present(&home)?;
        fs::rename(building, &home).with_context(|| format!("cannot create {}", home.display()))?;
        store.index.put(&format!("manifest/{key}"), &manifest)?;
        Ok(Artifact { folder: home.join(FILES), manifest: Arc::new(manifest) })
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        // What cannot be removed now is removed by the next claim on this key.
        let _ = remove_if_present(&self.building);
    }
}

fn remove_if_present(folder: &Path) -> io::Result<()> {
    if folder.exists() { fs::remove_dir_all(folder) } else { Ok(()) }
}
