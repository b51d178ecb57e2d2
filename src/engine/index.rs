//! The sled index of manifests and file hashes. All of it can be recomputed from the files.
//!
//! Only one process can have sled open, so each reads the whole index as it starts and writes its
//! changes back in a batch, briefly and under a lock.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;
use std::{mem, thread};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::panic::catch_panics;

pub struct CacheIndex {
    folder: PathBuf,
    entries: Mutex<HashMap<Vec<u8>, Vec<u8>>>,
    /// `None` for an entry that is to be removed.
    unsaved: Mutex<HashMap<String, Option<Vec<u8>>>>,
}

impl CacheIndex {
    /// An unreadable index, as on a full disk, is treated as empty.
    pub fn open(folder: PathBuf) -> Self {
        let entry = |(key, value): (sled::IVec, sled::IVec)| (key.to_vec(), value.to_vec());
        let entries = with_sled(&folder, |db| db.iter().map(|found| found.map(entry)).collect());
        Self { folder, entries: Mutex::new(entries.unwrap_or_default()), unsaved: Mutex::default() }
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_slice(self.entries.lock().unwrap().get(key.as_bytes())?).ok()
    }

    pub fn put(&self, key: &str, value: &impl Serialize) -> Result<()> {
        let value = serde_json::to_vec(value)?;
        self.entries.lock().unwrap().insert(key.into(), value.clone());
        self.unsaved.lock().unwrap().insert(key.into(), Some(value));
        Ok(())
    }

    pub fn remove(&self, key: &str) {
        self.entries.lock().unwrap().remove(key.as_bytes());
        self.unsaved.lock().unwrap().insert(key.into(), None);
    }

    pub fn save(&self) -> Result<()> {
        let unsaved = mem::take(&mut *self.unsaved.lock().unwrap());
        if unsaved.is_empty() {
            return Ok(());
        }
        with_sled(&self.folder, |db| {
            for (key, value) in &unsaved {
                match value {
                    Some(value) => db.insert(key, value.as_slice())?,
                    None => db.remove(key)?,
                };
            }
            db.flush().map(drop)
        })
    }
}

/// Runs `action` on the database, starting a new one if it is damaged.
fn with_sled<T>(folder: &Path, action: impl Fn(&sled::Db) -> sled::Result<T>) -> Result<T> {
    let lock = File::create(folder.with_extension("lock"))?;
    lock.lock()?;
    let attempt = || catch_panics(|| Ok(action(&open_with_retries(folder)?)?));
    attempt()
        .or_else(|_| {
            fs::remove_dir_all(folder).or_else(|_| fs::remove_file(folder))?;
            attempt()
        })
        .with_context(|| format!("cannot use the cache's index in {}", folder.display()))
}

/// sled releases its file lock from a background thread, shortly after it is dropped.
fn open_with_retries(folder: &Path) -> sled::Result<sled::Db> {
    let open = || sled::Config::new().path(folder).flush_every_ms(None).open();
    for _ in 0..500 {
        match open() {
            Err(sled::Error::Io(error)) if error.to_string().contains("could not acquire lock") => {
                thread::sleep(Duration::from_millis(10));
            }
            outcome => return outcome,
        }
    }
    open()
}
