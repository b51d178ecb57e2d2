//! Tracks a running command: writes its event log and syncs it. Tracking errors never fail a run.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use super::log::{EVENTS, FILE, LogEvent, StringMap, TrackedStatus};
use super::sender::BackgroundSender;
use super::settings::Destination;
use super::writer::LogWriter;
use crate::files;

pub struct Tracker {
    /// The parent run's id.
    pub id: String,
    /// The tags that are added to every run.
    pub tags: StringMap,
    writer: Arc<LogWriter>,
    sender: Mutex<Option<(BackgroundSender, Destination)>>,
}

impl Tracker {
    /// Opens the log with this id, appending to it if an earlier command wrote it.
    pub fn open(cache: &Path, id: String, tags: StringMap) -> Result<Self> {
        let writer = Arc::new(LogWriter::open(cache.join(EVENTS).join(&id))?);
        Ok(Self { id, tags, writer, sender: Mutex::default() })
    }

    pub fn record(&self, event: LogEvent) {
        self.writer.record(event);
    }

    /// Whether the log records the run as finished.
    pub fn has_finished(&self, run: &str) -> bool {
        self.writer.status(run) == Some(TrackedStatus::Finished)
    }

    /// Starts syncing the log in the background. The parent run must be declared first.
    pub fn send_to(&self, destination: Destination) {
        let sender = BackgroundSender::start(self.writer.clone(), destination.clone());
        *self.sender.lock().unwrap() = Some((sender, destination));
    }

    /// Keeps the named files of `out` as the parent's artifacts, and puts a copy of the log there.
    pub fn attach(&self, out: &Path, names: &[&str]) -> Result<()> {
        for &name in names {
            let content = fs::read(out.join(name))?;
            files::write(&self.writer.folder.join(name), &content)?;
            self.record(LogEvent::Artifact {
                name: name.into(),
                hash: blake3::hash(&content).to_string(),
            });
        }
        files::write(&out.join(FILE), fs::read(self.writer.folder.join(FILE))?)
    }

    /// Waits for the final sync, up to a timeout, and returns the server if there is one, with what it would not take.
    pub fn close(&self) -> Result<Option<(Destination, BTreeSet<String>)>> {
        let Some((sender, destination)) = self.sender.lock().unwrap().take() else {
            self.writer.mark_unfinished_killed();
            return Ok(None);
        };
        let refusals =
            sender.finish().with_context(|| format!("MLflow at {destination} is behind"))?;
        Ok(Some((destination, refusals)))
    }
}

impl Drop for Tracker {
    fn drop(&mut self) {
        // Only a failed command skips `close`, and its own error matters more than this one.
        let _ = self.close();
    }
}
