//! `cb worker`, which runs one step in a process of its own.
//!
//! It reads one [`WorkerRequest`] from stdin, writes [`WorkerMessage`] lines to stdout, and logs to
//! stderr. These are pipes locally, and files under Slurm. It never opens the index. The `cb`
//! process that started it is its coordinator.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, process, thread};

use anyhow::{Context, Result, ensure};
use rustix::process::{Signal, getpgrp, getpid, getuid, kill_current_process_group};
use serde::{Deserialize, Serialize};

use super::error::StepError;
use super::interrupt;
use super::panic::catch_panics;
use super::step::{Job, JobEvent, Listener, Step};

#[derive(Serialize, Deserialize)]
pub struct WorkerRequest {
    pub kind: String,
    step: serde_json::Value,
    code: Vec<String>,
    pub(super) out: PathBuf,
    checkpoint: PathBuf,
    /// Whether the worker keeps running after its coordinator exits, as a Slurm job does.
    pub(super) detached: bool,
}

#[derive(Serialize, Deserialize)]
enum WorkerMessage {
    Event(JobEvent),
    Finished(WorkerResult),
}

/// The seconds that the step took, or why it stopped.
pub type WorkerResult = Result<f64, StepError>;

/// Handles one line of a worker's output. Returns the result if the line is the final message.
pub fn handle_message(line: &[u8], listener: Listener) -> Option<WorkerResult> {
    match serde_json::from_slice(line) {
        Ok(WorkerMessage::Finished(result)) => return Some(result),
        Ok(WorkerMessage::Event(event)) => listener(event),
        Err(_) => listener(JobEvent::Note(String::from_utf8_lossy(line).into_owned())),
    }
    None
}

impl WorkerRequest {
    pub(super) fn new<S: Step>(step: &S, out: &Path, checkpoint: PathBuf) -> Result<Self> {
        Ok(Self {
            kind: S::KIND.to_owned(),
            step: serde_json::to_value(step)?,
            code: step.code().into_iter().map(str::to_owned).collect(),
            out: out.to_owned(),
            checkpoint,
            detached: false,
        })
    }

    /// Reads the request from stdin. Unless it is detached, the process then exits when stdin
    /// closes.
    pub fn receive() -> Result<Self> {
        let mut line = String::new();
        io::stdin().read_line(&mut line)?;
        let request: Self =
            serde_json::from_str(&line).context("`cb worker` is for cb's own use")?;
        interrupt::watch(abort)?;
        if !request.detached {
            thread::spawn(|| {
                let _ = io::copy(&mut io::stdin(), &mut io::sink());
                abort()
            });
        }
        Ok(request)
    }

    /// Runs the request as a step of type `S`.
    pub fn serve<S: Step>(self) -> Result<()> {
        let send = |message: WorkerMessage| {
            let line = serde_json::to_string(&message).expect("messages are plain data");
            // Without a reader there is no coordinator, and the closed stdin ends this process.
            let _ = writeln!(io::stdout(), "{line}");
        };
        let listener = |event| match event {
            // Per-batch progress would flood a file on a shared disk.
            JobEvent::Progress { .. } if self.detached => {}
            event => send(WorkerMessage::Event(event)),
        };
        let job = Job::new(&self.out, self.checkpoint, &listener);
        let outcome = catch_panics(|| {
            let step: S = serde_json::from_value(self.step)?;
            ensure!(step.code() == self.code, "cb was rebuilt during this run; start it again");
            step.run(&job)
        });
        // The signal may have reached a program that the step started, and made it fail.
        let result = outcome.map_err(|error| interrupt::check().err().unwrap_or(error.into()));
        send(WorkerMessage::Finished(result.map(|()| job.seconds())));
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

/// Deletes this process's LLVM OpenMP registration file. OpenMP deletes it only on a clean exit,
/// which workers skip, so the files would fill `/dev/shm`.
pub fn unregister_openmp() {
    let file = format!("/dev/shm/__KMP_REGISTERED_LIB_{}_{}", process::id(), getuid().as_raw());
    // Other OpenMP runtimes create no such file.
    let _ = fs::remove_file(file);
}
