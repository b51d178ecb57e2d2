//! What the engine runs.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::checkpoint::CheckpointFile;
use super::interrupt;

/// A pure function from its own fields to a folder of files.
pub trait Step: Serialize + DeserializeOwned + Sync {
    const KIND: &'static str;

    /// Fingerprints of the code and libraries that [`Step::run`] depends on.
    fn code(&self) -> Vec<&'static str>;

    fn placement(&self) -> Placement {
        Placement::Inline
    }

    /// Roughly the most bytes that it holds at once, mapped files aside.
    fn memory(&self) -> u64 {
        0
    }

    /// Writes the result into `job.out`.
    fn run(&self, job: &Job) -> Result<()>;
}

#[derive(Clone, Copy, Debug)]
pub enum Placement {
    /// On one thread of this process.
    Inline,
    /// On a rayon pool of all the slots that are free when it starts.
    Parallel,
    /// In this process, and outside `--jobs`, since it only waits for other machines.
    Waiting,
    /// In a process of its own, where a crash or a process-wide seed touches nothing else.
    Worker { threads: usize },
}

/// What a running step tells the engine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum JobEvent {
    Progress {
        done: usize,
        total: usize,
    },
    Note(String),
    /// One point of a curve.
    Measured {
        name: String,
        step: usize,
        value: f64,
    },
}

pub type Listener<'a> = &'a (dyn Fn(JobEvent) + Sync);

/// A running step's view of the engine.
pub struct Job<'a> {
    /// An empty folder, which becomes the artifact.
    pub out: &'a Path,
    listener: Listener<'a>,
    checkpoint: Mutex<CheckpointFile>,
}

impl<'a> Job<'a> {
    pub(super) fn new(out: &'a Path, checkpoint: PathBuf, listener: Listener<'a>) -> Self {
        Self { out, listener, checkpoint: CheckpointFile::new(checkpoint).into() }
    }

    /// The time spent on the step, in this attempt and in those that it goes on from.
    pub(super) fn seconds(&self) -> f64 {
        self.checkpoint.lock().unwrap().seconds()
    }

    /// What an earlier attempt last gave to [`Job::checkpoint`].
    pub fn resume(&self) -> Option<Vec<u8>> {
        self.checkpoint.lock().unwrap().load()
    }

    /// Counts the time of another step, whose work this one takes up.
    pub fn inherit_seconds(&self, seconds: f64) {
        self.checkpoint.lock().unwrap().inherited = seconds;
    }

    /// Saves `state` if that is due. After an interrupt it saves at once, and then fails.
    pub fn checkpoint(&self, state: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        let (mut checkpoint, may_go_on) = (self.checkpoint.lock().unwrap(), interrupt::check());
        if checkpoint.is_due() || may_go_on.is_err() {
            checkpoint.save(state)?;
        }
        Ok(may_go_on?)
    }

    pub fn measure(&self, name: &str, step: usize, value: f64) {
        (self.listener)(JobEvent::Measured { name: name.to_owned(), step, value });
    }

    /// Moves the job's progress bar.
    pub fn progress(&self, done: usize, total: usize) {
        (self.listener)(JobEvent::Progress { done, total });
    }

    /// Adds a line to the job's log, and shows it beside the bar.
    pub fn note(&self, line: String) {
        (self.listener)(JobEvent::Note(line));
    }
}
