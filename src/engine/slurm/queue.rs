//! Slurm's commands, and one shared look at its queue.

use std::collections::HashSet;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::engine::key::Key;
use crate::error::bad_input;

/// The jobs of one cache. Their names tell the cache and the step, so any process can find them.
pub struct Queue {
    prefix: String,
    state: Mutex<State>,
}

struct State {
    names: HashSet<String>,
    /// When `squeue` was last asked.
    asked: Option<Instant>,
    /// When a job last came or went.
    changed: Instant,
}

impl Queue {
    pub fn of(cache: &Path) -> Self {
        let cache = cache.canonicalize().unwrap_or_else(|_| cache.to_owned());
        let hash = blake3::hash(cache.as_os_str().as_encoded_bytes()).to_hex();
        let state = State { names: HashSet::new(), asked: None, changed: Instant::now() };
        Self { prefix: format!("cb-{}-", &hash[..8]), state: state.into() }
    }

    pub fn name(&self, key: Key) -> String {
        format!("{}{}", self.prefix, key.short())
    }

    /// The names in the queue now.
    pub fn ask(&self) -> Result<HashSet<String>> {
        let listing =
            run(Command::new("squeue").args(["--noheader", "--me", "--all", "-o", "%j"]))?;
        Ok(listing.lines().filter(|name| name.starts_with(&self.prefix)).map(Into::into).collect())
    }

    /// Asks again unless what is known is newer than `since` and recent. The longer nothing
    /// changes, the less often the controller is troubled.
    fn refresh(&self, state: &mut State, since: Instant) -> Result<()> {
        let recent = (state.changed.elapsed() / 10).min(Duration::from_secs(30));
        let recent = recent.max(Duration::from_secs(1));
        if state.asked.is_none_or(|asked| asked < since || asked.elapsed() > recent) {
            let asked = Instant::now();
            (state.names, state.asked) = (self.ask()?, Some(asked));
        }
        Ok(())
    }

    /// Whether the step has a job, by a look that was taken after `since`.
    pub fn has(&self, key: Key, since: Instant) -> Result<bool> {
        let mut state = self.state.lock().unwrap();
        self.refresh(&mut state, since)?;
        Ok(state.names.contains(&self.name(key)))
    }

    /// Runs `sbatch` if fewer than `most` jobs are queued, and returns the job's id.
    pub fn submit(&self, key: Key, most: usize, sbatch: &mut Command) -> Result<Option<String>> {
        let mut state = self.state.lock().unwrap();
        let since = state.asked.unwrap_or_else(Instant::now);
        self.refresh(&mut state, since)?;
        if state.names.len() >= most {
            return Ok(None);
        }
        let id = run(sbatch)?.trim().to_owned();
        state.names.insert(self.name(key));
        state.changed = Instant::now();
        Ok(Some(id))
    }

    pub fn note_finished(&self) {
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
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{name}` failed: {}", complaint.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
