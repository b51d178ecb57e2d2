//! Appends events to a log, and keeps the state that they add up to.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::Result;

use super::log::{FILE, FORMAT, LogEvent, LogRecord, LogState, TrackedStatus};

/// An open event log, shared between threads.
pub struct LogWriter {
    pub folder: PathBuf,
    inner: Mutex<WriterState>,
}

struct WriterState {
    file: File,
    state: LogState,
    /// The runs that this command has started.
    started: HashSet<String>,
}

impl LogWriter {
    /// Opens the log in `folder` for appending, and creates it if needed.
    pub fn open(folder: PathBuf) -> Result<Self> {
        fs::create_dir_all(&folder)?;
        let mut file =
            File::options().create(true).read(true).append(true).open(folder.join(FILE))?;
        file.lock_shared()?;
        // Terminates a line that a crash left incomplete.
        if fs::read(folder.join(FILE))?.last().is_some_and(|&byte| byte != b'\n') {
            file.write_all(b"\n")?;
        }
        let inner = WriterState { file, state: LogState::read(&folder)?, started: HashSet::new() };
        Ok(Self { folder, inner: inner.into() })
    }

    pub fn state(&self) -> LogState {
        self.inner.lock().unwrap().state.clone()
    }

    pub fn status(&self, run: &str) -> Option<TrackedStatus> {
        self.inner.lock().unwrap().state.run(run).map(|run| run.status)
    }

    /// Appends the event, unless the log already has it.
    pub fn record(&self, event: LogEvent) {
        let record =
            LogRecord { format: FORMAT, time: jiff::Timestamp::now().as_millisecond(), event };
        let line = serde_json::to_string(&record).expect("events are plain data") + "\n";
        let WriterState { file, state, started } = &mut *self.inner.lock().unwrap();
        if let LogEvent::Status { run, status: TrackedStatus::Running } = &record.event {
            started.insert(run.clone());
        }
        if state.apply(record) {
            // The jobs report a full disk themselves, and a rerun logs the missing events.
            let _ = file.write_all(line.as_bytes());
        }
    }

    /// Marks as killed every run that this command started and did not finish.
    pub fn mark_unfinished_killed(&self) {
        let unfinished: Vec<String> = {
            let WriterState { state, started, .. } = &*self.inner.lock().unwrap();
            let runs = state.runs.iter().filter(|run| run.status == TrackedStatus::Running);
            runs.map(|run| run.id.clone()).filter(|id| started.contains(id)).collect()
        };
        for run in unfinished {
            self.record(LogEvent::Status { run, status: TrackedStatus::Killed });
        }
    }
}
