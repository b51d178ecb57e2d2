//! `cb worker`, which runs one step in a process of its own.
//!
//! It reads one [`WorkerRequest`] from stdin, writes [`Reply`] lines to stdout, and logs to stderr. Those
//! are pipes on this machine and files under Slurm. It never opens the index.

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::{fs, process, thread};

use anyhow::{Context, Result, anyhow, ensure};
use rustix::process::{Signal, getpgrp, getpid, getuid, kill_current_process_group};
use serde::{Deserialize, Serialize};

use super::interrupt;
use super::step::{Job, JobEvent, Listener, Step};
use super::stop::StepError;

#[derive(Serialize, Deserialize)]
pub struct WorkerRequest {
    pub kind: String,
    step: serde_json::Value,
    code: Vec<String>,
    pub(super) out: PathBuf,
    checkpoint: PathBuf,
    /// Whether the worker goes on without its coordinator, as a cluster's job does.
    pub(super) detached: bool,
}

#[derive(Serialize, Deserialize)]
enum Reply {
    JobEvent(JobEvent),
    Finished(Ending),
}

/// The seconds that the step took, or why it stopped.
pub type Ending = Result<f64, StepError>;

/// Acts on one line of a worker's output, and gives its ending if that is what the line holds.
pub fn hear(line: &[u8], listener: Listener) -> Option<Ending> {
    match serde_json::from_slice(line) {
        Ok(Reply::Finished(ending)) => return Some(ending),
        Ok(Reply::JobEvent(event)) => listener(event),
        Err(_) => listener(JobEvent::Note(String::from_utf8_lossy(line).into_owned())),
    }
    None
}

/// The variables that a worker of so many threads needs.
pub fn environment(threads: usize) -> impl Iterator<Item = (String, String)> {
    let pools =
        ["OMP", "OPENBLAS", "MKL", "RAYON"].map(|pool| (format!("{pool}_NUM_THREADS"), threads));
    // glibc would return each batch's memory to the system, only to ask for it again.
    let malloc = [("MMAP", 32 << 20), ("TRIM", 1 << 30)]
        .map(|(action, bytes)| (format!("MALLOC_{action}_THRESHOLD_"), bytes));
    pools.into_iter().chain(malloc).map(|(name, value)| (name, value.to_string()))
}

/// OpenBLAS falls back on AVX2 for a processor that is newer than its list, at half the speed.
/// This is the variable that overrides that, and its value for one that has AVX-512.
pub const WIDE_BLAS: (&str, &str) = ("OPENBLAS_CORETYPE", "SkylakeX");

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

    /// Reads the request and, unless it is detached, from then on ends if the coordinator does.
    pub fn receive() -> Result<Self> {
        let mut line = String::new();
        io::stdin().read_line(&mut line)?;
        let request: Self =
            serde_json::from_str(&line).context("`cb worker` is for cb's own use")?;
        interrupt::watch(vanish)?;
        if !request.detached {
            thread::spawn(|| {
                let _ = io::copy(&mut io::stdin(), &mut io::sink());
                vanish()
            });
        }
        Ok(request)
    }

    /// Runs the request as a step of type `S`.
    pub fn serve<S: Step>(self) -> Result<()> {
        let send = |reply: Reply| {
            let line = serde_json::to_string(&reply).expect("replies are plain data");
            // Without a reader there is no coordinator, and the closed stdin ends this process.
            let _ = writeln!(io::stdout(), "{line}");
        };
        let listener = |event| match event {
            // A file on a shared disk is no place for a line a batch.
            JobEvent::Progress { .. } if self.detached => {}
            event => send(Reply::JobEvent(event)),
        };
        let job = Job::new(&self.out, self.checkpoint, &listener);
        let outcome = catching_panics(|| {
            let step: S = serde_json::from_value(self.step)?;
            ensure!(step.code() == self.code, "cb was rebuilt during this run; start it again");
            step.run(&job)
        });
        // The signal may have reached a program that the step started, and made it fail.
        let ending = outcome.map_err(|error| interrupt::check().err().unwrap_or(error.into()));
        send(Reply::Finished(ending.map(|()| job.seconds())));
        Ok(())
    }
}

/// Ends this worker at once, with any programs that it started.
fn vanish() -> ! {
    if getpgrp() == getpid() {
        let _ = kill_current_process_group(Signal::KILL);
    }
    process::exit(1)
}

/// Deletes the file in which LLVM's OpenMP notes that this process has loaded it. OpenMP does so
/// only on an orderly exit, which workers do not wait for, and the files would fill `/dev/shm`.
pub fn unregister_openmp() {
    let note = format!("/dev/shm/__KMP_REGISTERED_LIB_{}_{}", process::id(), getuid().as_raw());
    // Another OpenMP leaves none.
    let _ = fs::remove_file(note);
}

/// Turns a panic into an error that holds its first line. The rest is on stderr.
pub fn catching_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("unknown cause");
        // tch unwraps libtorch's errors, whose C++ trace follows an escaped line break.
        let first = text.split('\n').flat_map(|line| line.split("\\n")).next().unwrap_or(text);
        Err(anyhow!("the job crashed: {first}"))
    })
}
