//! Syncs a log to a server from a background thread, so that training never waits for it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

use super::settings::Destination;
use super::sync::{self, SyncSession};
use super::writer::LogWriter;
use crate::engine::interrupt::{self, InterruptGuard, POLL_INTERVAL};

/// How long the final sync may take, after the results are written.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(120);
/// The same for a server that has not answered yet.
const SILENT_SERVER_TIMEOUT: Duration = Duration::from_secs(20);
const SYNC_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_secs(10);

pub struct BackgroundSender {
    /// Dropping this triggers the final sync.
    stop_sender: Sender<()>,
    outcome: Receiver<Result<BTreeSet<String>>>,
    has_answered: Arc<AtomicBool>,
}

impl BackgroundSender {
    pub fn start(writer: Arc<LogWriter>, destination: Destination) -> Self {
        let ((stop_sender, stop_receiver), (outcome_sender, outcome)) =
            (mpsc::channel(), mpsc::channel());
        let guard = InterruptGuard::new();
        let has_answered = Arc::<AtomicBool>::default();
        let mut incremental = IncrementalSync {
            writer,
            destination,
            has_answered: has_answered.clone(),
            lock: None,
            session: None,
            sent: None,
            refusals: BTreeSet::new(),
        };
        thread::spawn(move || {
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
            let _ = outcome_sender.send(incremental.send().map(|()| incremental.refusals));
            drop(guard);
        });
        Self { stop_sender, outcome, has_answered }
    }

    /// Returns what the server would not take.
    pub fn finish(self) -> Result<BTreeSet<String>> {
        drop(self.stop_sender);
        self.outcome
            .recv_timeout(SILENT_SERVER_TIMEOUT)
            .or_else(|error| match self.has_answered.load(SeqCst) {
                true => self.outcome.recv_timeout(SHUTDOWN_TIMEOUT - SILENT_SERVER_TIMEOUT),
                false => Err(error),
            })
            .unwrap_or_else(|_| Err(anyhow!("the sync timed out")))
    }
}

struct IncrementalSync {
    writer: Arc<LogWriter>,
    destination: Destination,
    has_answered: Arc<AtomicBool>,
    refusals: BTreeSet<String>,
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
        let open = || SyncSession::open(&self.destination, folder, &state);
        let mut session = self.session.take().map_or_else(open, Ok)?;
        self.has_answered.store(true, SeqCst);
        session.push(&state)?;
        sync::write_marker(folder, &marker)?;
        self.refusals.extend(session.refusals().iter().cloned());
        (self.session, self.sent) = (Some(session), Some(marker));
        Ok(())
    }
}
