//! The event log's format, and the state that its events add up to.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::settings::Destination;
use crate::error::require;

/// The cache folder for event logs, with one subfolder per log.
pub const EVENTS: &str = "events-v1";
pub const FILE: &str = "events.jsonl";
pub const FORMAT: u32 = 1;

pub type StringMap = BTreeMap<String, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogRecord {
    pub format: u32,
    /// Milliseconds since 1970.
    pub time: i64,
    #[serde(flatten)]
    pub event: LogEvent,
}

/// One event. A `run` is an id derived from what the run computes, so a rerun has the same id.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum LogEvent {
    /// A command began. The first run to be declared is the parent of the others.
    Launch {
        experiment: String,
        /// The experiment's id on the server, which replaces its name.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        experiment_id: Option<String>,
        server: Option<Destination>,
    },
    Declare {
        run: String,
        name: String,
        params: StringMap,
    },
    Tag {
        run: String,
        name: String,
        value: String,
    },
    Metric {
        run: String,
        name: String,
        step: usize,
        value: f64,
    },
    Status {
        run: String,
        status: TrackedStatus,
    },
    /// A file beside the log, which belongs to the parent.
    Artifact {
        name: String,
        hash: String,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum TrackedStatus {
    #[default]
    Running,
    Finished,
    Failed,
    Killed,
}

#[derive(Clone, Debug, Default)]
pub struct TrackedRun {
    pub id: String,
    pub name: String,
    pub started: i64,
    pub status: TrackedStatus,
    /// When its status last changed.
    pub changed: i64,
    pub params: StringMap,
    pub tags: StringMap,
    /// Each metric's values and timestamps, by step.
    pub metrics: BTreeMap<String, BTreeMap<usize, (f64, i64)>>,
}

#[derive(Clone, Debug, Default)]
pub struct LogState {
    /// The experiment's name on the server.
    pub experiment: String,
    pub experiment_id: Option<String>,
    pub server: Option<Destination>,
    pub runs: Vec<TrackedRun>,
    /// The hash of each artifact, by file name.
    pub artifacts: StringMap,
}

impl LogState {
    /// Replays the log in `folder`, skipping lines that a crash truncated.
    pub fn read(folder: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct RecordFormat {
            format: u32,
        }
        let path = folder.join(FILE);
        let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut state = Self::default();
        for line in bytes.split(|&byte| byte == b'\n') {
            let Ok(RecordFormat { format }) = serde_json::from_slice(line) else { continue };
            require!(
                format == FORMAT,
                "{} has format {format}, which needs a newer cb",
                path.display()
            );
            state.apply(serde_json::from_slice(line)?);
        }
        Ok(state)
    }

    pub fn run(&self, id: &str) -> Option<&TrackedRun> {
        self.runs.iter().rfind(|run| run.id == id)
    }

    /// Applies an event, and returns whether it has to be logged: a duplicate does not.
    pub fn apply(&mut self, LogRecord { time, event, .. }: LogRecord) -> bool {
        let mut change = |id: &str, action: &mut dyn FnMut(&mut TrackedRun) -> bool| {
            self.runs.iter_mut().rfind(|run| run.id == id).is_some_and(action)
        };
        match event {
            LogEvent::Tag { run, name, value } => change(&run, &mut |run| {
                run.tags.insert(name.clone(), value.clone()).as_ref() != Some(&value)
            }),
            LogEvent::Metric { run, name, step, value } => change(&run, &mut |run| {
                let points = run.metrics.entry(name.clone()).or_default();
                let is_new = points.get(&step).is_none_or(|point| point.0 != value);
                points.extend(is_new.then_some((step, (value, time))));
                is_new
            }),
            LogEvent::Status { run, status } => change(&run, &mut |run| {
                let is_new = run.status != status;
                (run.status, run.changed) = (status, if is_new { time } else { run.changed });
                is_new
            }),
            LogEvent::Launch { experiment, experiment_id, server } => {
                self.experiment_id = experiment_id;
                (self.experiment, self.server) = (experiment, server.or(self.server.take()));
                true
            }
            LogEvent::Declare { run: id, name, params } => {
                let is_new = self.run(&id).is_none();
                let run = TrackedRun {
                    id,
                    name,
                    params,
                    started: time,
                    changed: time,
                    ..TrackedRun::default()
                };
                self.runs.extend(is_new.then_some(run));
                is_new
            }
            LogEvent::Artifact { name, hash } => {
                self.artifacts.insert(name, hash.clone()) != Some(hash)
            }
        }
    }
}
