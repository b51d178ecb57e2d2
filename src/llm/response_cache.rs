//! The cache of LLM replies: one append-only JSON Lines file per endpoint and model.

use std::fs::{self, File, TryLockError};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::completion::Completion;
use super::request::{Adjustment, RequestParams};
use crate::engine::interrupt::{self, POLL_INTERVAL};

/// The cache folder for replies. A new format gets a new folder.
pub const REPLIES: &str = "replies-v1";

#[derive(Serialize, Deserialize)]
struct CachedReply<T> {
    /// [`RequestParams::key`]
    key: String,
    reply: T,
}

/// A line that says what a server needs changed. What a model refuses depends on its reasoning effort.
#[derive(Serialize, Deserialize)]
struct CachedAdjustments {
    reasoning_effort: Option<String>,
    adjustments: Vec<Adjustment>,
}

fn path(cache: &Path, params: &RequestParams) -> PathBuf {
    let name = blake3::hash(format!("{}\n{}", params.endpoint, params.model()).as_bytes()).to_hex();
    cache.join(REPLIES).join(format!("{}.jsonl", &name[..16]))
}

/// Calls `visit` with each stored reply, skipping lines that a crash truncated. Returns the
/// adjustments that these parameters last needed.
pub fn for_each_reply(
    cache: &Path,
    params: &RequestParams,
    mut visit: impl FnMut(&str, &Completion),
) -> Result<Vec<Adjustment>> {
    let (path, mut adjustments) = (path(cache, params), Vec::new());
    if !path.exists() {
        return Ok(adjustments);
    }
    let file = File::open(&path).with_context(|| format!("cannot read {}", path.display()))?;
    for line in BufReader::new(file).split(b'\n') {
        let line = line?;
        if let Ok(CachedReply { key, reply }) = serde_json::from_slice(&line) {
            visit(&key, &reply);
        } else if let Ok(cached) = serde_json::from_slice::<CachedAdjustments>(&line)
            && cached.reasoning_effort.as_deref() == params.reasoning_effort()
        {
            adjustments = cached.adjustments;
        }
    }
    Ok(adjustments)
}

/// One model's reply file, locked exclusively so that two runs cannot both pay for the same prompt.
pub struct ResponseCache(Mutex<File>);

impl ResponseCache {
    pub fn lock(cache: &Path, params: &RequestParams) -> Result<Self> {
        fs::create_dir_all(cache.join(REPLIES))?;
        let mut file = File::options().create(true).append(true).open(path(cache, params))?;
        loop {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) => interrupt::sleep(POLL_INTERVAL)?,
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
        // Terminates a truncated line, and detects a full disk before any request is billed.
        file.write_all(b"\n").context("cannot store replies")?;
        Ok(Self(file.into()))
    }

    pub fn store(&self, key: &str, reply: &Value) -> Result<()> {
        self.append(&CachedReply { key: key.to_owned(), reply })
    }

    pub fn remember(&self, params: &RequestParams, adjustments: Vec<Adjustment>) -> Result<()> {
        self.append(&CachedAdjustments {
            reasoning_effort: params.reasoning_effort().map(Into::into),
            adjustments,
        })
    }

    fn append(&self, record: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(record)? + "\n";
        let mut file = self.0.lock().unwrap();
        file.write_all(line.as_bytes())
            .and_then(|()| file.sync_data())
            .context("cannot store a reply")
    }
}
