//! What the engine runs.

use std::path::Path;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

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
    /// In a process of its own, where a crash or a process-wide seed touches nothing else.
    Worker { threads: usize },
}

/// What a running step tells the engine.
#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    Progress { done: usize, total: usize },
    Note(String),
}

pub type Listener<'a> = &'a (dyn Fn(Event) + Sync);

/// A running step's view of the engine.
pub struct Job<'a> {
    /// An empty folder, which becomes the artifact.
    pub out: &'a Path,
    pub(super) listener: Listener<'a>,
}

impl Job<'_> {
    /// Moves the job's progress bar.
    pub fn progress(&self, done: usize, total: usize) {
        (self.listener)(Event::Progress { done, total });
    }

    /// Adds a line to the job's log, and shows it beside the bar.
    pub fn note(&self, line: String) {
        (self.listener)(Event::Note(line));
    }
}
