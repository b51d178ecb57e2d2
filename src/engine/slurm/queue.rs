//! Wrappers for Slurm's commands, and a cached view of its queue.

use std::collections::HashSet;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::engine::key::Key;
use crate::error::bad_input;

/// The jobs of one cache. A job's name identifies the cache and the step, so any process can find
/// it.
pub struct SlurmQueue {
    prefix: String,
    state: Mutex<QueueState>,
}

struct QueueState {
    names: HashSet<String>,
    /// When `squeue` last ran.
    refreshed: Option<Instant>,
    /// When a job was last submitted or finished.
    changed: Instant,
}

impl SlurmQueue {
    pub fn of(cache: &Path) -> Self {
        let cache = cache.canonicalize().unwrap_or_else(|_| cache.to_owned());
        let hash = blake3::hash(cache.as_os_str().as_encoded_bytes()).to_hex();
        let state = QueueState { names: HashSet::new(), refreshed: None, changed: Instant::now() };
        Self { prefix: format!("cb-{}-", &hash[..8]), state: state.into() }
    }

    pub fn name(&self, key: Key) -> String {
        format!("{}{}", self.prefix, key.short())
    }

    /// The names of this cache's queued and running jobs.
    pub fn list(&self) -> Result<HashSet<String>> {
        let listing =
            run(Command::new("squeue").args(["--noheader", "--me", "--all", "-o", "%j"]))?;
        Ok(listing.lines().filter(|name| name.starts_with(&self.prefix)).map(Into::into).collect())
    }

    /// Runs `squeue` again if the listing is stale or predates `since`. Polling backs off while
    /// nothing changes.
    fn refresh(&self, state: &mut QueueState, since: Instant) -> Result<()> {
        let max_age = (state.changed.elapsed() / 10).min(Duration::from_secs(30));
        let max_age = max_age.max(Duration::from_secs(1));
        if state
            .refreshed
            .is_none_or(|refreshed| refreshed < since || refreshed.elapsed() > max_age)
        {
            let refreshed = Instant::now();
            (state.names, state.refreshed) = (self.list()?, Some(refreshed));
        }
        Ok(())
    }

    /// Whether the step has a job, according to a listing made after `since`.
    pub fn contains(&self, key: Key, since: Instant) -> Result<bool> {
        let mut state = self.state.lock().unwrap();
        self.refresh(&mut state, since)?;
        Ok(state.names.contains(&self.name(key)))
    }

    /// Runs `sbatch` if fewer than `max_jobs` jobs are queued, and returns the job's id.
    pub fn submit(
        &self,
        key: Key,
        max_jobs: usize,
        sbatch: &mut Command,
    ) -> Result<Option<String>> {
        let mut state = self.state.lock().unwrap();
        let since = state.refreshed.unwrap_or_else(Instant::now);
        self.refresh(&mut state, since)?;
        if state.names.len() >= max_jobs {
            return Ok(None);
        }
        let id = run(sbatch)?.trim().to_owned();
        state.names.insert(self.name(key));
        state.changed = Instant::now();
        Ok(Some(id))
    }

    pub fn record_change(&self) {
        self.state.lock().unwrap().changed = Instant::now();
    }

    pub fn cancel(&self, key: Key) -> Result<()> {
        run(Command::new("scancel").arg(format!("--name={}", self.name(key)))).map(drop)
    }
}

/// Runs one of Slurm's commands, and returns what it printed.
fn run(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    // A Ctrl-C in the terminal must not cut a submission or a cancellation short.
    let output = command.process_group(0).output();
    let output = output.map_err(|error| bad_input!("cannot run Slurm's `{name}`: {error}"))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{name}` failed: {}", stderr.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
