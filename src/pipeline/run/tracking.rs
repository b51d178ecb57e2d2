//! Writes the event log: a parent run for the experiment, and a child for each trial, fold and seed.

use std::collections::BTreeMap;
use std::sync::Once;

use anyhow::Result;
use serde_json::{Value, json};

use crate::engine::{JobEvent, StepError};
use crate::experiment::Experiment;
use crate::pipeline::model::{Evaluation, Models, Task};
use crate::pipeline::{Datasets, git};
use crate::remote::env_var;
use crate::steps::score::Scores;
use crate::track::{Destination, LogEvent, TrackedStatus, Tracker};

/// Opens the event log. An experiment on one data set has one parent, however often it is run.
pub fn open_tracker(datasets: &Datasets, experiment: &Experiment) -> Result<Tracker> {
    let engine = datasets.context.engine;
    let first = experiment.data_folds().first().map(|&(data, fold)| datasets.get(data, fold));
    let dataset = first.transpose()?;
    let data_hash = dataset.as_ref().map_or(String::new(), |data| hash(&json!(data.hashes())));
    let dataset_name = experiment.dataset_name();
    let identity = [Some(&*experiment.name), Some(&data_hash), dataset_name];
    let id = hash(&identity.into_iter().flatten().collect());
    let tags = [
        ("cb.version", Some(env!("CARGO_PKG_VERSION").to_owned())),
        ("cb.data_hash", Some(data_hash)),
        ("cb.dataset", dataset_name.map(str::to_owned)),
        ("cb.simulated", dataset.map(|dataset| dataset.summary.simulated.to_string())),
        ("mlflow.source.git.commit", git::commit(experiment)),
    ];
    let tags = tags.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
    let tracker = Tracker::open(engine.cache(), id, tags.collect())?;

    let settings = || experiment.configs().map(|config| &config.tracking.mlflow);
    let server = settings().find_map(|mlflow| mlflow.uri.clone()).or_else(|| {
        let warn = |problem| engine.log(&format!("warning: {problem}; nothing is sent"));
        Destination::from_environment()?.map_err(warn).ok()
    });
    let name = settings().find_map(|mlflow| mlflow.experiment.clone());
    let name = name.or(env_var("MLFLOW_EXPERIMENT_NAME"));
    let experiment_id = env_var("MLFLOW_EXPERIMENT_ID").filter(|_| name.is_none());
    let name = name.unwrap_or(experiment.name.clone());
    tracker.record(LogEvent::Launch { experiment: name, experiment_id, server: server.clone() });
    let params = BTreeMap::from([("experiment".into(), experiment.name.clone())]);
    start_run(&tracker, &tracker.id, &experiment.title(), params);
    if let Some(server) = server {
        tracker.send_to(server);
    }
    Ok(tracker)
}

fn hash(identity: &Value) -> String {
    blake3::hash(identity.to_string().as_bytes()).to_hex()[..32].to_owned()
}

fn start_run(tracker: &Tracker, id: &str, name: &str, params: BTreeMap<String, String>) {
    tracker.record(LogEvent::Declare { run: id.into(), name: name.into(), params });
    tracker.record(LogEvent::Status { run: id.into(), status: TrackedStatus::Running });
    for (name, value) in tracker.tags.clone() {
        tracker.record(LogEvent::Tag { run: id.into(), name, value });
    }
}

/// Logs one task as a child run. Without a tracker it does nothing.
pub struct TaskTracker<'a> {
    tracker: Option<&'a Tracker>,
    id: String,
    name: String,
    params: BTreeMap<String, String>,
    /// The child run starts with its first event, not while the task is queued.
    started: Once,
}

impl<'a> TaskTracker<'a> {
    /// The child run's id is a hash of everything that determines the task's scores.
    pub fn new(tracker: Option<&'a Tracker>, models: &Models, task: &Task) -> Self {
        let Task { run, trial, config, fold, seed, .. } = *task;
        let run = &run.name;
        let mut settings = config.settings();
        settings.retain(|key, _| key != "seeds" && key != "data.fold");
        settings.extend([("run".into(), json!(run)), ("seed".into(), json!(seed))]);
        settings.extend(fold.map(|fold| ("fold".into(), json!(fold))));
        let identity = tracker.and_then(|_| models.task_key(task).ok()).unwrap_or(json!(settings));
        let parent = tracker.map(|tracker| &tracker.id);
        let to_text = |(key, value): (String, Value)| {
            (key, value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        };
        Self {
            tracker,
            id: hash(&json!([parent, run, trial.is_some(), fold, seed, identity])),
            name: task.label(),
            params: settings.into_iter().map(to_text).collect(),
            started: Once::new(),
        }
    }

    pub fn handle_event(&self, event: JobEvent) {
        match event {
            JobEvent::Measured { name, step, value } => self.log_metric(&name, step, value),
            _ if !self.started.is_completed() => self.set_tag("cb.outcome", "running"),
            _ => {}
        }
    }

    pub fn finish(&self, evaluation: &Evaluation, test: Option<&Scores>, pruned: bool) {
        let Evaluation { model, val, audit, .. } = evaluation;
        for (name, step, value) in model.curve().unwrap_or_default().points() {
            self.log_metric(name, step, value);
        }
        for (split, scores) in [("val", val.as_ref()), ("test", test)] {
            for (metric, &value) in scores.iter().flat_map(|scores| &scores.metrics) {
                self.log_metric(&format!("{split}_{}", metric.name()), 0, value);
            }
        }
        if let Some(seconds) = model.fit_usage().map(|usage| usage.seconds) {
            self.log_metric("fit_seconds", 0, seconds);
        }
        if let Some(audit) = audit {
            self.set_tag("cb.audit", if audit.leak.is_none() { "causal" } else { "leaks" });
        }
        self.set_tag("cb.outcome", if pruned { "pruned" } else { "ok" });
        self.record(|run| LogEvent::Status { run, status: TrackedStatus::Finished });
    }

    pub fn fail(&self, error: &anyhow::Error) {
        if !error.downcast_ref().is_some_and(StepError::is_inconclusive) {
            self.set_tag("cb.outcome", &format!("failed: {error:#}"));
            self.record(|run| LogEvent::Status { run, status: TrackedStatus::Failed });
        }
    }

    fn log_metric(&self, name: &str, step: usize, value: f64) {
        self.record(|run| LogEvent::Metric { run, name: name.into(), step, value });
    }

    fn set_tag(&self, name: &str, value: &str) {
        self.record(|run| LogEvent::Tag { run, name: name.into(), value: value.into() });
    }

    fn record(&self, event: impl FnOnce(String) -> LogEvent) {
        let Some(tracker) = self.tracker else { return };
        self.started.call_once(|| {
            if !tracker.has_finished(&self.id) {
                start_run(tracker, &self.id, &self.name, self.params.clone());
            }
        });
        tracker.record(event(self.id.clone()));
    }
}
