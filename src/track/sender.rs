//! Syncs a log to a server from a background thread, so that training never waits for it.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

use super::settings::Destination;
use super::sync::{self, SyncSession};
use super::writer::LogWriter;
use crate::engine::interrupt::{self, InterruptGuard, POLL_INTERVAL};

/// The timeout for one response.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// The timeout for the final sync, after the results are written.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(20);
const SYNC_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_secs(10);

pub struct BackgroundSender {
    /// Dropping this triggers the final sync.
    stop_sender: Sender<()>,
    outcome: Receiver<Result<()>>,
}

impl BackgroundSender {
    pub fn start(writer: Arc<LogWriter>, destination: Destination) -> Self {
        let ((stop_sender, stop_receiver), (outcome_sender, outcome)) =
            (mpsc::channel(), mpsc::channel());
        let guard = InterruptGuard::new();
        thread::spawn(move || {
            let mut incremental =
                IncrementalSync { writer, destination, lock: None, session: None, sent: None };
            let mut due = Instant::now();
            while stop_receiver.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout)
                && interrupt::check().is_ok()
            {
                if Instant::now() >= due {
                    due = Instant::now()
                        + incremental.send().map_or(RETRY_INTERVAL, |()| SYNC_INTERVAL);
                }
            }
            incremental.writer.mark_unfinished_killed();
            let _ = outcome_sender.send(incremental.send());
            drop(guard);
        });
        Self { stop_sender, outcome }
    }

    pub fn finish(self) -> Result<()> {
        drop(self.stop_sender);
        self.outcome
            .recv_timeout(SHUTDOWN_TIMEOUT)
            .unwrap_or_else(|_| Err(anyhow!("the sync timed out")))
    }
}

struct IncrementalSync {
    writer: Arc<LogWriter>,
    destination: Destination,
    lock: Option<std::fs::File>,
    session: Option<SyncSession>,
    /// The sync marker of the last successful sync.
    sent: Option<String>,
}

impl IncrementalSync {
    fn send(&mut self) -> Result<()> {
        let folder = &self.writer.folder;
        if self.lock.is_none() {
            self.lock = Some(sync::lock(folder)?.context("another cb is sending this log")?);
        }
        let marker = sync::marker(folder, &self.destination)?;
        if self.sent.as_ref() == Some(&marker) {
            return Ok(());
        }
        let state = self.writer.state();
        let open = || SyncSession::open(&self.destination, REQUEST_TIMEOUT, folder, &state);
        let mut session = self.session.take().map_or_else(open, Ok)?;
        session.push(&state)?;
        sync::write_marker(folder, &marker)?;
        let rejects_uploads = session.rejects_uploads;
        (self.session, self.sent) = (Some(session), Some(marker));
        anyhow::ensure!(
            !rejects_uploads,
            "the server accepts no uploads, so the report was not sent"
        );
        Ok(())
    }
}
