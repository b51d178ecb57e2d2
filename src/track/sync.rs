//! Syncs an event log to an MLflow server.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::log::{FILE, LogState, StringMap, TrackedRun, TrackedStatus};
use super::mlflow::{self, MlflowClient, RemoteRun};
use super::settings::Destination;

const PARENT_TAG: &str = "mlflow.parentRunId";
/// Holds the sync marker. The process that is syncing keeps this file locked.
const MARKER_FILE: &str = ".events.sent";

/// A client, and a cached view of the log's runs on the server. After an error the view is stale,
/// and the session must be reopened.
pub struct SyncSession {
    client: MlflowClient,
    folder: PathBuf,
    experiment: String,
    runs: HashMap<String, RemoteRun>,
}

/// Locks a log for syncing. `None` if another process holds the lock.
pub fn lock(folder: &Path) -> Result<Option<File>> {
    let marker = File::options().create(true).append(true).open(folder.join(MARKER_FILE))?;
    Ok(marker.try_lock().is_ok().then_some(marker))
}

/// The marker that says that the log, at its current length, is synced to `destination`.
pub fn marker(folder: &Path, destination: &Destination) -> Result<String> {
    Ok(format!("{} {destination}\n", folder.join(FILE).metadata()?.len()))
}

pub fn write_marker(folder: &Path, marker: &str) -> Result<()> {
    Ok(fs::write(folder.join(MARKER_FILE), marker)?)
}

impl SyncSession {
    pub fn open(destination: &Destination, folder: &Path, state: &LogState) -> Result<Self> {
        let client = MlflowClient::new(destination.clone())?;
        let experiment =
            state.experiment_id.clone().map_or_else(|| client.experiment(&state.experiment), Ok)?;
        let runs = client.runs(&experiment, &state.runs.first().context("the log is empty")?.id)?;
        Ok(Self { client, folder: folder.to_owned(), experiment, runs })
    }

    /// What the server would not take, and why.
    pub fn refusals(&self) -> &BTreeSet<String> {
        &self.client.refusals
    }

    /// Sends what is missing. The parent's status goes last, so a finished parent has all its
    /// children.
    pub fn push(&mut self, state: &LogState) -> Result<()> {
        let (parent, children) = state.runs.split_first().context("the log is empty")?;
        self.push_run(parent, &parent.id, StringMap::new())?;
        let link = StringMap::from([(PARENT_TAG.into(), self.runs[&parent.id].id.clone())]);
        for child in children {
            self.push_run(child, &parent.id, link.clone())?;
            self.push_status(child)?;
        }
        for (name, hash) in &state.artifacts {
            let (remote, tag) = (&self.runs[&parent.id], format!("cb.artifact.{name}"));
            if remote.tags.get(&tag) != Some(hash) {
                let content = fs::read(self.folder.join(name))
                    .with_context(|| format!("cannot read {name}"))?;
                self.client.upload(remote, name, content)?;
                self.push_run(parent, &parent.id, StringMap::from([(tag, hash.clone())]))?;
            }
        }
        self.push_status(parent)
    }

    fn push_run(&mut self, run: &TrackedRun, group: &str, mut tags: StringMap) -> Result<()> {
        if !self.runs.contains_key(&run.id) {
            self.runs.insert(run.id.clone(), self.client.create(&self.experiment, group, run)?);
        }
        let remote = self.runs.get_mut(&run.id).expect("it was just created");
        let pair = |key: &str, value: &str| json!({ "key": key, "value": mlflow::shorten(value) });
        let dataset = run.tags.get("cb.dataset");
        if let Some((name, digest)) =
            dataset.zip(run.tags.get("cb.data_hash")).filter(|_| !remote.params.contains("dataset"))
        {
            self.client.log_dataset(remote, name, digest)?;
        }
        // MLflow params are immutable, and an attempt to change one fails the whole batch.
        let params = run.params.iter().map(|(name, value)| (mlflow::key(name), value));
        let params = params.chain(dataset.map(|name| ("dataset".into(), name)));
        let params = params.filter(|(key, _)| remote.params.insert(key.clone()));
        let params: Vec<Value> = params.map(|(key, value)| pair(&key, value)).collect();
        tags.extend(run.tags.clone());
        tags.retain(|key, value| {
            remote.tags.insert(key.clone(), value.clone()).as_ref() != Some(value)
        });
        let tags: Vec<Value> = tags.iter().map(|(key, value)| pair(key, value)).collect();

        let mut metrics = Vec::new();
        for (name, points) in &run.metrics {
            let key = mlflow::key(name);
            let last = remote.metrics.get(&key).copied();
            for (&step, &(value, time)) in points.range(last.map_or(0, |last| last.0)..) {
                if last != Some((step, value)) {
                    metrics.push(
                        json!({ "key": key, "value": value, "step": step, "timestamp": time }),
                    );
                    remote.metrics.insert(key.clone(), (step, value));
                }
            }
        }
        self.client.log(remote, &params, &tags, &metrics)
    }

    fn push_status(&mut self, run: &TrackedRun) -> Result<()> {
        let remote = self.runs.get_mut(&run.id).expect("the run was pushed");
        if remote.status.replace(run.status) != Some(run.status) {
            self.client.set_status(remote, run)?;
        }
        Ok(())
    }
}

/// The result of syncing one log.
pub enum SyncOutcome {
    Sent {
        experiment: String,
        runs: usize,
        to: Destination,
        refusals: BTreeSet<String>,
    },
    UpToDate,
    /// A running command is sending it.
    Busy,
    NoServer,
}

/// Syncs a log to `destination`, or else to the server recorded in the log.
pub fn sync_log(
    folder: &Path,
    destination: Option<&Destination>,
    force: bool,
) -> Result<SyncOutcome> {
    let mut state = LogState::read(folder)?;
    let Some(to) = destination.or(state.server.as_ref()).cloned() else {
        return Ok(SyncOutcome::NoServer);
    };
    let Some(_lock) = lock(folder)? else { return Ok(SyncOutcome::Busy) };
    let marker = marker(folder, &to)?;
    if state.runs.is_empty() || (!force && fs::read_to_string(folder.join(MARKER_FILE))? == marker)
    {
        return Ok(SyncOutcome::UpToDate);
    }
    state = LogState::read(folder)?;
    // Writers hold a shared lock. If there is no writer, runs still marked as running were killed.
    if File::options().append(true).open(folder.join(FILE))?.try_lock().is_ok() {
        let unfinished = state.runs.iter_mut().filter(|run| run.status == TrackedStatus::Running);
        unfinished.for_each(|run| run.status = TrackedStatus::Killed);
    }
    let send = || {
        let mut session = SyncSession::open(&to, folder, &state)?;
        session.push(&state).map(|()| session.refusals().clone())
    };
    let refusals = send().with_context(|| format!("cannot send `{}` to {to}", state.experiment))?;
    write_marker(folder, &marker)?;
    Ok(SyncOutcome::Sent { experiment: state.experiment, runs: state.runs.len(), to, refusals })
}
