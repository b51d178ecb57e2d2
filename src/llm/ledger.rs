//! The replies that have been paid for: an append-only file for each endpoint and model.

use std::fs::{self, File, TryLockError};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::reply::Completion;
use super::settings::RequestParams;
use crate::engine::interrupt::{self, POLL_INTERVAL};

/// The folder of the cache that holds them. Another format gets another folder.
pub const REPLIES: &str = "replies-v1";

#[derive(Serialize, Deserialize)]
struct Line<T> {
    /// [`RequestParams::key`]
    key: String,
    reply: T,
}

fn path(cache: &Path, call: &RequestParams) -> PathBuf {
    let name = blake3::hash(format!("{}\n{}", call.endpoint, call.model()).as_bytes()).to_hex();
    cache.join(REPLIES).join(format!("{}.jsonl", &name[..16]))
}

/// Calls `visit` with each stored reply. A line that a crash cut short is passed over.
pub fn replay(
    cache: &Path,
    call: &RequestParams,
    mut visit: impl FnMut(&str, &Completion),
) -> Result<()> {
    let path = path(cache, call);
    if !path.exists() {
        return Ok(());
    }
    let file = File::open(&path).with_context(|| format!("cannot read {}", path.display()))?;
    for line in BufReader::new(file).split(b'\n') {
        if let Ok(Line { key, reply }) = serde_json::from_slice(&line?) {
            visit(&key, &reply);
        }
    }
    Ok(())
}

/// The sole right to ask one model, so that two runs cannot both pay for a prompt that they share.
pub struct Ledger(Mutex<File>);

impl Ledger {
    pub fn lock(cache: &Path, call: &RequestParams) -> Result<Self> {
        fs::create_dir_all(cache.join(REPLIES))?;
        let mut file = File::options().create(true).append(true).open(path(cache, call))?;
        loop {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) => interrupt::sleep(POLL_INTERVAL)?,
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
        // This ends a line that was cut short, and finds a full disk before anything is paid for.
        file.write_all(b"\n").context("cannot store replies")?;
        Ok(Self(file.into()))
    }

    pub fn store(&self, key: &str, reply: &Value) -> Result<()> {
        let line = serde_json::to_string(&Line { key: key.to_owned(), reply })? + "\n";
        let mut file = self.0.lock().unwrap();
        file.write_all(line.as_bytes())
            .and_then(|()| file.sync_data())
            .context("cannot store a reply")
    }
}
