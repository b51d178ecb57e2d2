//! The `Step` trait, and the `Job` through which a running step reports and checkpoints.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::artifact::Artifact;
use super::checkpoint::CheckpointFile;
use super::interrupt;
use super::usage::{Meter, Scope, Usage};
use crate::json;
use crate::observe::Observer;

/// The file in which a job passes what its programs read to the engine.
pub(super) const READS_FILE: &str = ".reads.json";

/// A pure function from its own fields to a folder of files.
pub trait Step: Serialize + DeserializeOwned + Sync {
    /// Its name in the terminal.
    const KIND: &'static str;

    /// What callers get. They need know no file's name.
    type Output;

    /// Fingerprints of the code and libraries that [`Step::run`] depends on.
    fn code(&self) -> Vec<&'static str>;

    fn placement(&self) -> Placement {
        Placement::Inline
    }

    /// An estimate of its peak memory in bytes, excluding memory-mapped files.
    fn memory(&self) -> u64 {
        0
    }

    /// The user's folder, if the step runs their program in it.
    fn working_dir(&self) -> Option<&Path> {
        None
    }

    /// Writes the result into `job.out`.
    fn run(&self, job: &Job) -> Result<()>;

    /// Opens what [`Step::run`] wrote.
    fn output(&self, artifact: Artifact) -> Result<Self::Output>;
}

/// Where a step runs.
#[derive(Clone, Copy, Debug)]
pub enum Placement {
    /// On one thread of this process.
    Inline,
    /// On a rayon pool of all the threads that are free when it starts.
    Parallel,
    /// In this process, and outside `--jobs`, since it only waits for other machines.
    Waiting,
    /// In a worker process, which isolates crashes and process-wide seeds.
    Worker { threads: usize, gpu: bool },
}

/// A report from a running step to the engine.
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

/// Only a worker, which runs one step, changes it.
pub(super) static PARALLELISM: AtomicUsize = AtomicUsize::new(1);

/// A running step's view of the engine.
pub struct Job<'a> {
    /// An empty folder, which becomes the artifact.
    pub out: &'a Path,
    /// Starts the user's programs. The artifact is reused only while what they read is unchanged.
    pub observer: Observer,
    listener: Listener<'a>,
    checkpoint: Mutex<CheckpointFile>,
}

impl<'a> Job<'a> {
    /// Runs a step, and returns what it cost, including the attempts that it resumed from.
    pub(super) fn run(
        step: &impl Step,
        out: &'a Path,
        checkpoint: PathBuf,
        listener: Listener<'a>,
        scope: Scope,
    ) -> Result<Usage> {
        let cache =
            checkpoint.ancestors().nth(2).expect("a checkpoint is in a folder of the cache");
        let observer = Observer::new(step.working_dir(), cache);
        let checkpoint = CheckpointFile::new(checkpoint, Meter::start(scope)).into();
        let job = Self { out, observer, listener, checkpoint };
        step.run(&job)?;
        let reads = job.observer.reads();
        if !reads.dependencies.is_empty() {
            json::write(&out.join(READS_FILE), &reads)?;
        }
        Ok(job.checkpoint.lock().unwrap().meter.usage())
    }

    /// The state that an earlier attempt last saved with [`Job::checkpoint`].
    pub fn resume(&self) -> Option<Vec<u8>> {
        self.checkpoint.lock().unwrap().load()
    }

    /// How many times its own threads the step may use just now, since others are idle.
    pub fn parallelism(&self) -> usize {
        PARALLELISM.load(Relaxed)
    }

    /// Includes in this step's usage that of another step, which it continues.
    pub fn inherit_usage(&self, usage: Usage) {
        self.checkpoint.lock().unwrap().meter.inherited = usage;
    }

    /// Leaves the work so far out of the step's CPU time.
    pub fn restart_cpu_clock(&self) {
        self.checkpoint.lock().unwrap().meter.restart_cpu_clock();
    }

    /// Leaves all later work out of the step's CPU time and memory.
    pub fn stop_cpu_clock(&self) {
        self.checkpoint.lock().unwrap().meter.stop_cpu_clock();
    }

    /// Saves `state` if a checkpoint is due. After an interrupt it always saves, and then fails.
    pub fn checkpoint(&self, state: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        let (mut checkpoint, interrupt_status) =
            (self.checkpoint.lock().unwrap(), interrupt::check());
        if checkpoint.is_due() || interrupt_status.is_err() {
            checkpoint.save(state)?;
        }
        Ok(interrupt_status?)
    }

    pub fn log_metric(&self, name: &str, step: usize, value: f64) {
        (self.listener)(JobEvent::Measured { name: name.to_owned(), step, value });
    }

    /// Moves the job's progress bar.
    pub fn progress(&self, done: usize, total: usize) {
        (self.listener)(JobEvent::Progress { done, total });
    }

    /// Adds a line to the job's log, and shows it beside the bar.
    pub fn log(&self, line: String) {
        (self.listener)(JobEvent::Note(line));
    }
}
