//! Runs a step in a child process: `cb worker`.
//!
//! The child reads one [`Request`] from stdin, writes [`Reply`] lines to stdout, and logs to
//! stderr. It never opens the index.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::{self, Command, Stdio};
use std::{env, thread};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use super::scheduler::Stop;
use super::step::{Event, Job, Step};

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub kind: String,
    step: serde_json::Value,
    code: Vec<String>,
    out: PathBuf,
}

#[derive(Serialize, Deserialize)]
enum Reply {
    Event(Event),
    Finished(Result<(), Stop>),
}

/// The coordinator's side.
pub fn run_in_child<S: Step>(step: &S, job: &Job, threads: usize, log: &File) -> Result<()> {
    // On Linux this link still leads to the running program after a rebuild has replaced its file.
    let program = Some(PathBuf::from("/proc/self/exe")).filter(|link| link.exists());
    let mut child = Command::new(program.map_or_else(env::current_exe, Ok)?)
        .arg("worker")
        .envs(
            ["OMP", "OPENBLAS", "MKL", "RAYON"]
                .map(|pool| (format!("{pool}_NUM_THREADS"), threads.to_string())),
        )
        // glibc would return each batch's memory to the system, only to ask for it again.
        .env("MALLOC_MMAP_THRESHOLD_", (32 << 20).to_string())
        .env("MALLOC_TRIM_THRESHOLD_", (1 << 30).to_string())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(log.try_clone()?)
        .spawn()
        .context("cannot start a worker process")?;
    let request = Request {
        kind: S::KIND.to_owned(),
        step: serde_json::to_value(step)?,
        code: step.code().into_iter().map(str::to_owned).collect(),
        out: job.out.to_owned(),
    };
    // The child lives only while this pipe is open, so it cannot outlive us.
    let mut lifeline = child.stdin.take().expect("stdin is piped");
    // If the child is dead already, its exit status says more than this error would.
    let _ = writeln!(lifeline, "{}", serde_json::to_string(&request)?);

    let mut outcome = None;
    for line in BufReader::new(child.stdout.take().expect("stdout is piped")).split(b'\n') {
        let line = line?;
        match serde_json::from_slice(&line) {
            Ok(Reply::Event(event)) => (job.listener)(event),
            Ok(Reply::Finished(result)) => outcome = Some(result),
            Err(_) => job.note(String::from_utf8_lossy(&line).into_owned()),
        }
    }
    let status = child.wait()?;
    Ok(outcome.with_context(|| format!("the worker process died ({status})"))??)
}

impl Request {
    /// The child's side: reads the request, and from then on exits if the coordinator does.
    pub fn receive() -> Result<Self> {
        let mut line = String::new();
        io::stdin().read_line(&mut line)?;
        let request = serde_json::from_str(&line).context("`cb worker` is for cb's own use")?;
        thread::spawn(|| {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            process::exit(1);
        });
        Ok(request)
    }

    /// Runs the request as a step of type `S`.
    pub fn serve<S: Step>(self) -> Result<()> {
        let send = |reply: Reply| {
            let line = serde_json::to_string(&reply).expect("replies are plain data");
            // Without a reader there is no coordinator, and the closed stdin ends this process.
            let _ = writeln!(io::stdout(), "{line}");
        };
        let job = Job { out: &self.out, listener: &|event| send(Reply::Event(event)) };
        let outcome = catching_panics(|| {
            let step: S = serde_json::from_value(self.step)?;
            ensure!(step.code() == self.code, "cb was rebuilt during this run; start it again");
            step.run(&job)
        });
        send(Reply::Finished(outcome.map_err(Stop::from)));
        Ok(())
    }
}

/// Turns a panic into an error that holds its first line. The rest is on stderr.
pub fn catching_panics(work: impl FnOnce() -> Result<()>) -> Result<()> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("unknown cause");
        // tch unwraps libtorch's errors, whose C++ trace follows an escaped line break.
        let first = text.split('\n').flat_map(|line| line.split("\\n")).next().unwrap_or(text);
        Err(anyhow!("the job crashed: {first}"))
    })
}
