//! Runs a step in a worker process on this machine.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::{env, thread};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::interrupt::{self, POLL_INTERVAL};
use super::step::Listener;
use super::worker::{self, WorkerRequest};
use super::{launcher, worker_env};

/// Returns the seconds that the step took.
pub fn run(request: &WorkerRequest, threads: usize, log: &File, listener: Listener) -> Result<f64> {
    // On Linux this link still leads to the running program after a rebuild has replaced its file.
    let program = Some(PathBuf::from("/proc/self/exe")).filter(|link| link.exists());
    let mut child = Command::new(program.map_or_else(env::current_exe, Ok)?)
        .arg0("cb")
        .arg("worker")
        .envs(launcher::worker_variables())
        .envs(worker_env::for_threads(threads))
        .envs(worker_env::for_this_cpu())
        // In its own process group, it gets Ctrl-C only through this process, and its subprocesses
        // can be killed with it.
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(log.try_clone()?)
        .spawn()
        .context("cannot start a worker process")?;
    let pid = Pid::from_child(&child);
    // The child exits when this pipe closes, so it cannot outlive this process.
    let mut stdin = child.stdin.take().expect("stdin is piped");
    // If the child is dead already, its exit status says more than this error would.
    let _ = writeln!(stdin, "{}", serde_json::to_string(request)?);

    let lines = BufReader::new(child.stdout.take().expect("stdout is piped")).split(b'\n');
    let (done_sender, done_receiver) = mpsc::channel::<()>();
    let result = thread::scope(|scope| {
        scope.spawn(move || {
            while done_receiver.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if interrupt::check().is_err() {
                    let _ = kill_process(pid, Signal::TERM);
                    break;
                }
            }
        });
        let result =
            lines.map_while(Result::ok).find_map(|line| worker::handle_message(&line, listener));
        drop(done_sender);
        result
    });
    // The pid cannot be reused before `wait`, so this kills the right group.
    let _ = kill_process_group(pid, Signal::KILL);
    let status = child.wait()?;
    let result = result.or_else(|| interrupt::check().err().map(Err));
    Ok(result.with_context(|| format!("the worker process died ({status})"))??)
}
