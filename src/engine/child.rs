//! Has a worker on this machine carry out a request.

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
use super::worker::{self, WIDE_BLAS, WorkerRequest};

/// Returns the seconds that the step took.
pub fn run(request: &WorkerRequest, threads: usize, log: &File, listener: Listener) -> Result<f64> {
    // On Linux this link still leads to the running program after a rebuild has replaced its file.
    let program = Some(PathBuf::from("/proc/self/exe")).filter(|link| link.exists());
    let mut child = Command::new(program.map_or_else(env::current_exe, Ok)?)
        .arg0("cb")
        .arg("worker")
        .envs(worker::environment(threads))
        .envs((has_avx512() && env::var_os(WIDE_BLAS.0).is_none()).then_some(WIDE_BLAS))
        // In a group of its own it hears of Ctrl-C from us alone, and its programs can be found.
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(log.try_clone()?)
        .spawn()
        .context("cannot start a worker process")?;
    let pid = Pid::from_child(&child);
    // The child lives only while this pipe is open, so it cannot outlive us.
    let mut lifeline = child.stdin.take().expect("stdin is piped");
    // If the child is dead already, its exit status says more than this error would.
    let _ = writeln!(lifeline, "{}", serde_json::to_string(request)?);

    let lines = BufReader::new(child.stdout.take().expect("stdout is piped")).split(b'\n');
    let (listening, deaf) = mpsc::channel::<()>();
    let ending = thread::scope(|scope| {
        scope.spawn(move || {
            while deaf.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if interrupt::check().is_err() {
                    let _ = kill_process(pid, Signal::TERM);
                    break;
                }
            }
        });
        let ending = lines.map_while(Result::ok).find_map(|line| worker::hear(&line, listener));
        drop(listening);
        ending
    });
    // Until it is waited for, its number cannot pass to another process.
    let _ = kill_process_group(pid, Signal::KILL);
    let status = child.wait()?;
    let ending = ending.or_else(|| interrupt::check().err().map(Err));
    Ok(ending.with_context(|| format!("the worker process died ({status})"))??)
}

fn has_avx512() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512vl");
    #[cfg(not(target_arch = "x86_64"))]
    false
}
