//! Brings a server up to a log's state.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::log::{FILE, Run, State, Texts, TrackedStatus};
use super::mlflow::{self, Known, Server};
use super::settings::Destination;

const PARENT: &str = "mlflow.parentRunId";
/// Says how much of the log went to which server. Whoever sends keeps it locked.
const RECEIPT: &str = ".events.sent";

/// A log's copy on a server. After an error it is out of date, and has to be opened again.
pub struct Mirror {
    server: Server,
    folder: PathBuf,
    experiment: String,
    runs: HashMap<String, Known>,
    /// Whether the server has no way to take the report.
    pub lacks_artifacts: bool,
}

/// The sole right to send a log, unless another process has it.
pub fn claim(folder: &Path) -> Result<Option<File>> {
    let receipt = File::options().create(true).append(true).open(folder.join(RECEIPT))?;
    Ok(receipt.try_lock().is_ok().then_some(receipt))
}

/// What the receipt has to say if all of the log is on this server.
pub fn receipt(folder: &Path, destination: &Destination) -> Result<String> {
    Ok(format!("{} {destination}\n", folder.join(FILE).metadata()?.len()))
}

pub fn acknowledge(folder: &Path, receipt: &str) -> Result<()> {
    Ok(fs::write(folder.join(RECEIPT), receipt)?)
}

impl Mirror {
    pub fn open(
        destination: &Destination,
        patience: Duration,
        folder: &Path,
        state: &State,
    ) -> Result<Self> {
        let server = Server::new(destination.clone(), patience)?;
        let experiment = server.experiment(&state.experiment)?;
        let runs = server.runs(&experiment, &state.runs.first().context("the log is empty")?.id)?;
        Ok(Self { server, folder: folder.to_owned(), experiment, runs, lacks_artifacts: false })
    }

    /// Sends what is missing. The parent ends last, so a finished one has all its children.
    pub fn push(&mut self, state: &State) -> Result<()> {
        let (parent, children) = state.runs.split_first().context("the log is empty")?;
        self.fill(parent, &parent.id, Texts::new())?;
        let link = Texts::from([(PARENT.into(), self.runs[&parent.id].id.clone())]);
        for child in children {
            self.fill(child, &parent.id, link.clone())?;
            self.settle(child)?;
        }
        for (name, hash) in &state.artifacts {
            let (known, tag) = (&self.runs[&parent.id], format!("cb.artifact.{name}"));
            if known.tags.get(&tag) != Some(hash) {
                let content = fs::read(self.folder.join(name))
                    .with_context(|| format!("cannot read {name}"))?;
                self.lacks_artifacts |= !self.server.upload(known, name, content)?;
                self.fill(parent, &parent.id, Texts::from([(tag, hash.clone())]))?;
            }
        }
        self.settle(parent)
    }

    fn fill(&mut self, run: &Run, group: &str, mut tags: Texts) -> Result<()> {
        if !self.runs.contains_key(&run.id) {
            self.runs.insert(run.id.clone(), self.server.create(&self.experiment, group, run)?);
        }
        let known = self.runs.get_mut(&run.id).expect("it was just made");
        let pair = |key: &str, value: &str| json!({ "key": key, "value": value });
        // A param cannot be changed, and an attempt would cost its whole batch.
        let params = run.params.iter().map(|(name, value)| (mlflow::key(name), value));
        let params = params.filter(|(key, _)| known.params.insert(key.clone()));
        let params: Vec<Value> = params.map(|(key, value)| pair(&key, value)).collect();
        tags.extend(run.tags.clone());
        tags.retain(|key, value| {
            known.tags.insert(key.clone(), value.clone()).as_ref() != Some(value)
        });
        let tags: Vec<Value> = tags.iter().map(|(key, value)| pair(key, value)).collect();

        let mut metrics = Vec::new();
        for (name, points) in &run.metrics {
            let key = mlflow::key(name);
            let last = known.metrics.get(&key).copied();
            for (&step, &(value, time)) in points.range(last.map_or(0, |last| last.0)..) {
                if last != Some((step, value)) {
                    metrics.push(
                        json!({ "key": key, "value": value, "step": step, "timestamp": time }),
                    );
                    known.metrics.insert(key.clone(), (step, value));
                }
            }
        }
        self.server.log(known, &params, &tags, &metrics)
    }

    fn settle(&mut self, run: &Run) -> Result<()> {
        let known = self.runs.get_mut(&run.id).expect("it was filled");
        if known.status.replace(run.status) != Some(run.status) {
            self.server.set_status(known, run)?;
        }
        Ok(())
    }
}

/// What became of a log.
pub enum SyncOutcome {
    Sent {
        experiment: String,
        runs: usize,
        to: Destination,
    },
    UpToDate,
    /// A running command is sending it.
    Busy,
    NoServer,
}

/// Sends a log to `chosen`, or else to the server that it was meant for.
pub fn sync_log(folder: &Path, chosen: Option<&Destination>, force: bool) -> Result<SyncOutcome> {
    let mut state = State::read(folder)?;
    let Some(to) = chosen.or(state.server.as_ref()).cloned() else {
        return Ok(SyncOutcome::NoServer);
    };
    let Some(_claim) = claim(folder)? else { return Ok(SyncOutcome::Busy) };
    let receipt = receipt(folder, &to)?;
    if state.runs.is_empty() || (!force && fs::read_to_string(folder.join(RECEIPT))? == receipt) {
        return Ok(SyncOutcome::UpToDate);
    }
    state = State::read(folder)?;
    // Writers hold a shared lock, so what still runs in a log without one was killed.
    if File::options().append(true).open(folder.join(FILE))?.try_lock().is_ok() {
        let unfinished = state.runs.iter_mut().filter(|run| run.status == TrackedStatus::Running);
        unfinished.for_each(|run| run.status = TrackedStatus::Killed);
    }
    let send = || Mirror::open(&to, Duration::from_secs(60), folder, &state)?.push(&state);
    send().with_context(|| format!("cannot send `{}` to {to}", state.experiment))?;
    acknowledge(folder, &receipt)?;
    Ok(SyncOutcome::Sent { experiment: state.experiment, runs: state.runs.len(), to })
}
