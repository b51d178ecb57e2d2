//! `cb worker`, which loads the libraries once and forks a worker process for each request.
//!
//! It runs no step itself, so every worker starts from the same state.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use anyhow::{Context, Result};
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitOptions, getpid, kill_process_group, setpgid, waitid,
    waitpid,
};
use signal_hook::low_level::exit;

use super::worker::{WorkerMessage, WorkerRequest};
use crate::linux;
use crate::native::{load_libraries, unregister_openmp};

/// Calls `serve` in a new process for each request on stdin. The one request of a Slurm job is
/// served in this process.
pub fn serve_forks(serve: fn(WorkerRequest) -> Result<()>) -> Result<()> {
    loop {
        let mut line = String::new();
        if io::stdin().read_line(&mut line)? == 0 {
            // Unloading the libraries would take longer than a small job.
            exit(0);
        }
        // A number is for a worker that ended before it could read it.
        if line.trim().parse::<usize>().is_ok() {
            continue;
        }
        let request: WorkerRequest =
            serde_json::from_str(&line).context("`cb worker` is for cb's own use")?;
        if request.detached {
            return serve(request);
        }
        load_libraries();
        // SAFETY: this process has started no thread, so the copy inherits no held lock.
        match unsafe { libc::fork() } {
            -1 => return Err(io::Error::last_os_error()).context("cannot start a worker process"),
            0 => {
                let outcome = become_worker().and_then(|()| serve(request));
                exit(outcome.inspect_err(|error| eprintln!("error: {error:#}")).is_err().into())
            }
            pid => {
                let status = wait_for(Pid::from_raw(pid).expect("it is positive"))?;
                // The worker may have died in the middle of a line.
                writeln!(io::stdout())?;
                WorkerMessage::Exited(status.to_string()).send();
            }
        }
    }
}

fn become_worker() -> Result<()> {
    // In its own process group, its subprocesses can be killed with it.
    setpgid(None, None)?;
    linux::die_with_parent()?;
    WorkerMessage::Started(getpid().as_raw_pid()).send();
    Ok(())
}

/// Waits for a worker to exit, and kills whatever it left running.
fn wait_for(worker: Pid) -> Result<ExitStatus> {
    waitid(WaitId::Pid(worker), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT)?;
    // The pid cannot be reused before the second wait, so this kills the right group.
    let _ = kill_process_group(worker, Signal::KILL);
    unregister_openmp(worker);
    let (_, status) = waitpid(Some(worker), WaitOptions::empty())?.context("the worker is gone")?;
    Ok(ExitStatus::from_raw(status.as_raw()))
}
