//! The event log's format, and the state that its events add up to.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::settings::Destination;
use crate::error::require;

/// The folder of the cache that has a folder for each log.
pub const EVENTS: &str = "events-v1";
pub const FILE: &str = "events.jsonl";
pub const FORMAT: u32 = 1;

pub type Texts = BTreeMap<String, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    /// Milliseconds since 1970.
    pub time: i64,
    #[serde(flatten)]
    pub event: LogEvent,
}

/// A `run` is an id that follows from what the run computes, so a rerun has the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum LogEvent {
    /// A command began. The first run to be declared is the parent of the others.
    Launch {
        experiment: String,
        server: Option<Destination>,
    },
    Declare {
        run: String,
        name: String,
        params: Texts,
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
pub struct Run {
    pub id: String,
    pub name: String,
    pub started: i64,
    pub status: TrackedStatus,
    /// When its status last changed.
    pub changed: i64,
    pub params: Texts,
    pub tags: Texts,
    /// Each name's values and their times, by step.
    pub metrics: BTreeMap<String, BTreeMap<usize, (f64, i64)>>,
}

#[derive(Clone, Debug, Default)]
pub struct State {
    /// Its name on the server.
    pub experiment: String,
    pub server: Option<Destination>,
    pub runs: Vec<Run>,
    /// Each file's hash.
    pub artifacts: Texts,
}

impl State {
    /// A line that a crash cut short is passed over.
    pub fn read(folder: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let path = folder.join(FILE);
        let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut state = Self::default();
        for line in bytes.split(|&byte| byte == b'\n') {
            let Ok(Versioned { format }) = serde_json::from_slice(line) else { continue };
            require!(
                format == FORMAT,
                "{} is of format {format}, which needs a newer cb",
                path.display()
            );
            state.apply(serde_json::from_slice(line)?);
        }
        Ok(state)
    }

    pub fn run(&self, id: &str) -> Option<&Run> {
        self.runs.iter().rfind(|run| run.id == id)
    }

    /// Returns whether the event is news.
    pub fn apply(&mut self, Record { time, event, .. }: Record) -> bool {
        let mut change = |id: &str, action: &mut dyn FnMut(&mut Run) -> bool| {
            self.runs.iter_mut().rfind(|run| run.id == id).is_some_and(action)
        };
        match event {
            LogEvent::Tag { run, name, value } => change(&run, &mut |run| {
                run.tags.insert(name.clone(), value.clone()).as_ref() != Some(&value)
            }),
            LogEvent::Metric { run, name, step, value } => change(&run, &mut |run| {
                let points = run.metrics.entry(name.clone()).or_default();
                let is_news = points.get(&step).is_none_or(|known| known.0 != value);
                points.extend(is_news.then_some((step, (value, time))));
                is_news
            }),
            LogEvent::Status { run, status } => change(&run, &mut |run| {
                let is_news = run.status != status;
                (run.status, run.changed) = (status, if is_news { time } else { run.changed });
                is_news
            }),
            LogEvent::Launch { experiment, server } => {
                (self.experiment, self.server) = (experiment, server.or(self.server.take()));
                true
            }
            LogEvent::Declare { run: id, name, params } => {
                let is_news = self.run(&id).is_none();
                let run = Run { id, name, params, started: time, changed: time, ..Run::default() };
                self.runs.extend(is_news.then_some(run));
                is_news
            }
            LogEvent::Artifact { name, hash } => {
                self.artifacts.insert(name, hash.clone()) != Some(hash)
            }
        }
    }
}
