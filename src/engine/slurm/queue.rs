//! A cached view of Slurm's queue.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::commands::{run, unfiltered};
use crate::engine::key::Key;

const FAILED_STATES: [&str; 8] = [
    "BOOT_FAIL",
    "CANCELLED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
];

/// The queues of one cache, by the value of `--clusters`.
#[derive(Default)]
pub struct SlurmQueues(Mutex<HashMap<Option<String>, Arc<SlurmQueue>>>);

impl SlurmQueues {
    pub fn get(&self, cache: &Path, clusters: Option<String>) -> Arc<SlurmQueue> {
        let mut queues = self.0.lock().unwrap();
        queues
            .entry(clusters.clone())
            .or_insert_with(|| SlurmQueue::of(cache, clusters).into())
            .clone()
    }
}

/// The jobs of one cache. A job's name identifies the cache and the step, so any process can find
/// it.
pub struct SlurmQueue {
    prefix: String,
    pub(super) clusters: Option<String>,
    /// Completed once the user has been told that submissions are waiting.
    pub(super) warned: Once,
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
    pub fn of(cache: &Path, clusters: Option<String>) -> Self {
        let cache = cache.canonicalize().unwrap_or_else(|_| cache.to_owned());
        let hash = blake3::hash(cache.as_os_str().as_encoded_bytes()).to_hex();
        let state = QueueState { names: HashSet::new(), refreshed: None, changed: Instant::now() };
        Self {
            prefix: format!("cb-{}-", &hash[..8]),
            clusters,
            warned: Once::new(),
            state: state.into(),
        }
    }

    pub fn name(&self, key: Key) -> String {
        format!("{}{}", self.prefix, key.short())
    }

    /// The names of this cache's queued and running jobs.
    pub fn list(&self) -> Result<HashSet<String>> {
        let listing = self.squeue(&["-o", "%j"])?;
        Ok(listing.lines().filter(|name| name.starts_with(&self.prefix)).map(Into::into).collect())
    }

    /// Fails unless the controller answers, or has answered.
    pub fn require_controller(&self) -> Result<()> {
        let mut state = self.state.lock().unwrap();
        if state.refreshed.is_some() { Ok(()) } else { self.refresh(&mut state, Instant::now()) }
    }

    fn squeue(&self, arguments: &[&str]) -> Result<String> {
        run(unfiltered("squeue", self.clusters.as_deref())
            .args(["--noheader", "--me", "--all"])
            .args(arguments))
    }

    /// Whether the step's last job has been cancelled, killed or has crashed. `None` if Slurm knows of
    /// no job: it forgets one a few minutes after its end.
    pub fn last_job_failed(&self, key: Key) -> Result<Option<bool>> {
        let listing =
            self.squeue(&["--states=all", &format!("--name={}", self.name(key)), "-o", "%i %T"])?;
        let jobs = listing.lines().filter_map(|line| {
            let (id, state) = line.trim().split_once(' ')?;
            Some((id.parse::<u64>().ok()?, state))
        });
        Ok(jobs.max().map(|(_, state)| FAILED_STATES.contains(&state)))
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
        run(unfiltered("scancel", self.clusters.as_deref())
            .arg(format!("--name={}", self.name(key))))
        .map(drop)
    }
}
