//! Keeps a server up to date from a thread of its own, which nothing else waits for.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

use super::settings::Destination;
use super::sync::{self, Mirror};
use super::tracker::Journal;
use crate::engine::interrupt::{self, InterruptGuard, POLL_INTERVAL};

/// The longest wait for one response.
const PATIENCE: Duration = Duration::from_secs(5);
/// The longest wait for the last sending, after the results are out.
const FAREWELL: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_secs(1);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);

pub struct Courier {
    /// Dropping it asks for a last sending.
    working: Sender<()>,
    outcome: Receiver<Result<()>>,
}

impl Courier {
    pub fn start(journal: Arc<Journal>, destination: Destination) -> Self {
        let ((working, ended), (report, outcome)) = (mpsc::channel(), mpsc::channel());
        let hold = InterruptGuard::take();
        thread::spawn(move || {
            let mut round = Round { journal, destination, claim: None, mirror: None, sent: None };
            let mut due = Instant::now();
            while ended.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout)
                && interrupt::check().is_ok()
            {
                if Instant::now() >= due {
                    due = Instant::now() + round.send().map_or(PAUSE_AFTER_FAILURE, |()| PAUSE);
                }
            }
            round.journal.kill_the_rest();
            let _ = report.send(round.send());
            drop(hold);
        });
        Self { working, outcome }
    }

    pub fn finish(self) -> Result<()> {
        drop(self.working);
        self.outcome.recv_timeout(FAREWELL).unwrap_or_else(|_| Err(anyhow!("it is too slow")))
    }
}

struct Round {
    journal: Arc<Journal>,
    destination: Destination,
    claim: Option<std::fs::File>,
    mirror: Option<Mirror>,
    /// The receipt for what the server has.
    sent: Option<String>,
}

impl Round {
    fn send(&mut self) -> Result<()> {
        let folder = &self.journal.folder;
        if self.claim.is_none() {
            self.claim = Some(sync::claim(folder)?.context("another cb is sending this log")?);
        }
        let receipt = sync::receipt(folder, &self.destination)?;
        if self.sent.as_ref() == Some(&receipt) {
            return Ok(());
        }
        let state = self.journal.state();
        let open = || Mirror::open(&self.destination, PATIENCE, folder, &state);
        let mut mirror = self.mirror.take().map_or_else(open, Ok)?;
        mirror.push(&state)?;
        sync::acknowledge(folder, &receipt)?;
        let lacks_artifacts = mirror.lacks_artifacts;
        (self.mirror, self.sent) = (Some(mirror), Some(receipt));
        anyhow::ensure!(!lacks_artifacts, "it takes no uploads, so it lacks the report");
        Ok(())
    }
}
