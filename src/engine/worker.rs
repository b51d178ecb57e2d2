//! A worker, which runs one step in a process of its own.
//!
//! Its [`WorkerRequest`] comes from stdin, and its [`WorkerMessage`] lines go to stdout. These are
//! pipes locally, and files under Slurm. Its stderr is the job's log. It never opens the index. The
//! `cb` process that sent the request is its coordinator.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::{process, thread};

use anyhow::{Result, ensure};
use rustix::process::{Signal, getpgrp, getpid, kill_current_process_group};
use serde::{Deserialize, Serialize};

use super::error::StepError;
use super::interrupt;
use super::job_log::JobLog;
use super::panic::catch_panics;
use super::step::{Job, JobEvent, PARALLELISM, Step};
use super::usage::{Scope, Usage};
use crate::files;

#[derive(Serialize, Deserialize)]
pub struct WorkerRequest {
    pub kind: String,
    step: serde_json::Value,
    code: Vec<String>,
    pub(super) out: PathBuf,
    checkpoint: PathBuf,
    log: PathBuf,
    /// Whether the worker keeps running after its coordinator exits, as a Slurm job does.
    pub(super) detached: bool,
    /// The first value of [`Job::parallelism`]. Each later line on stdin is a new one.
    pub(super) parallelism: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) enum WorkerMessage {
    /// Holds the worker's process id.
    Started(i32),
    Event(JobEvent),
    /// The files that a detached worker wrote, with their sizes. Another machine may see them late.
    Wrote(Vec<(PathBuf, u64)>),
    Finished(WorkerResult),
    /// From the process that forked the worker. Holds the worker's exit status.
    Exited(String),
}

/// What the step cost, or why it stopped.
pub type WorkerResult = Result<Usage, StepError>;

impl WorkerMessage {
    /// Any other text that is not blank is a note.
    pub fn parse(line: &[u8]) -> Option<Self> {
        let note = || Self::Event(JobEvent::Note(String::from_utf8_lossy(line).into_owned()));
        (!line.is_empty()).then(|| serde_json::from_slice(line).unwrap_or_else(|_| note()))
    }

    pub fn send(&self) {
        let line = serde_json::to_string(self).expect("messages are plain data");
        // Without a reader there is no coordinator, and the closed stdin ends this process.
        let _ = writeln!(io::stdout(), "{line}");
    }
}

impl WorkerRequest {
    pub(super) fn new<S: Step>(
        step: &S,
        out: &Path,
        checkpoint: PathBuf,
        log: &Path,
    ) -> Result<Self> {
        Ok(Self {
            kind: S::KIND.to_owned(),
            step: serde_json::to_value(step)?,
            code: step.code().into_iter().map(str::to_owned).collect(),
            out: out.to_owned(),
            checkpoint,
            log: log.to_owned(),
            detached: false,
            parallelism: 1,
        })
    }

    /// Sends stderr to the log, and watches for signals. Unless it is detached, the process then
    /// exits when stdin closes.
    fn set_up_process(&self) -> Result<()> {
        rustix::stdio::dup2_stderr(File::options().append(true).open(&self.log)?)?;
        let log = JobLog::open(&self.log)?;
        thread::spawn(move || {
            loop {
                thread::sleep(interrupt::POLL_INTERVAL);
                let _ = log.trim();
            }
        });
        interrupt::watch(abort)?;
        PARALLELISM.store(self.parallelism, Relaxed);
        if !self.detached {
            thread::spawn(|| {
                let numbers = io::stdin().lines().map_while(Result::ok).flat_map(|it| it.parse());
                numbers.for_each(|parallelism| PARALLELISM.store(parallelism, Relaxed));
                abort()
            });
        }
        Ok(())
    }

    /// Runs the request as a step of type `S`.
    pub fn serve<S: Step>(self) -> Result<()> {
        self.set_up_process()?;
        let listener = |event| match event {
            // On a cluster, messages go to a file that nothing trims.
            JobEvent::Progress { .. } if self.detached => {}
            JobEvent::Note(line) if self.detached => {
                _ = io::stderr().write_all(format!("{line}\n").as_bytes())
            }
            event => WorkerMessage::Event(event).send(),
        };
        let outcome = catch_panics(|| {
            let step: S = serde_json::from_value(self.step)?;
            ensure!(step.code() == self.code, "cb was rebuilt during this run; start it again");
            let usage = Job::run(&step, &self.out, self.checkpoint, &listener, Scope::Process)?;
            if self.detached {
                let size = |name: PathBuf| {
                    self.out.join(&name).metadata().map(|file| (self.out.join(name), file.len()))
                };
                let files = files::list_recursive(&self.out)?.into_iter().map(size);
                WorkerMessage::Wrote(files.collect::<io::Result<_>>()?).send();
            }
            Ok(usage)
        });
        // The signal may have reached a program that the step started, and made it fail.
        let result = outcome.map_err(|error| interrupt::check().err().unwrap_or(error.into()));
        WorkerMessage::Finished(result).send();
        Ok(())
    }
}

/// Exits immediately, killing any subprocesses.
fn abort() -> ! {
    if getpgrp() == getpid() {
        let _ = kill_current_process_group(Signal::KILL);
    }
    process::exit(1)
}
