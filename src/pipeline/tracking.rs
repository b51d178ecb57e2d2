//! What the event log is told: a parent for the experiment, and a child for each trial, fold and seed.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Once;

use anyhow::Result;
use serde_json::{Value, json};

use super::chain::Pipeline;
use super::export::Exit;
use super::provenance::commit;
use super::task::{Task, Validated};
use crate::data::SplitName;
use crate::engine::{self, StepError};
use crate::eval::audit::AuditOutcome;
use crate::experiment::Experiment;
use crate::nn::Curve;
use crate::remote::env_var;
use crate::report::Results;
use crate::steps::score::Scores;
use crate::track::{Destination, LogEvent, TrackedStatus, Tracker};

fn id(identity: &Value) -> String {
    blake3::hash(identity.to_string().as_bytes()).to_hex()[..32].to_owned()
}

impl Pipeline<'_> {
    /// The hash of all the splits that the experiment's first data set has.
    pub fn data_hash(&self, experiment: &Experiment) -> Result<String> {
        let Some(&(data, fold)) = experiment.sources().first() else { return Ok(String::new()) };
        let dataset = self.dataset(data, fold)?;
        Ok(id(&json!(SplitName::ALL.map(|role| dataset.split(role).hash()))))
    }

    /// Opens the log. One experiment on one data set has one parent, however often it is run.
    pub fn track(&self, experiment: &Experiment) -> Result<Tracker> {
        let data = self.data_hash(experiment)?;
        let mut tags =
            BTreeMap::from([("cb.version".to_owned(), env!("CARGO_PKG_VERSION").to_owned())]);
        tags.extend(
            commit(&experiment.folder).map(|commit| ("mlflow.source.git.commit".into(), commit)),
        );
        tags.insert("cb.data_hash".into(), data.clone());
        if let Some(&(config, fold)) = experiment.sources().first() {
            tags.insert(
                "cb.simulated".into(),
                self.dataset(config, fold)?.summary.simulated.to_string(),
            );
        }
        let tracker =
            Tracker::open(self.engine.cache(), id(&json!([experiment.name, data])), tags)?;

        let settings = || experiment.configs().map(|config| &config.tracking.mlflow);
        let server = settings().find_map(|mlflow| mlflow.uri.clone()).or_else(|| {
            let warn = |problem| self.engine.log(&format!("warning: {problem}; nothing is sent"));
            Destination::from_environment()?.map_err(warn).ok()
        });
        let name = settings().find_map(|mlflow| mlflow.experiment.clone());
        let name = name.or(env_var("MLFLOW_EXPERIMENT_NAME")).unwrap_or(experiment.name.clone());
        tracker.record(LogEvent::Launch { experiment: name, server: server.clone() });
        let params = BTreeMap::from([("experiment".into(), experiment.name.clone())]);
        begin(&tracker, &tracker.id, &experiment.name, params);
        server.into_iter().for_each(|server| tracker.send_to(server));
        Ok(tracker)
    }

    /// A task's place in the log. It is known by all that decides its scores.
    pub(super) fn enter(&self, task: &Task) -> Entry<'_> {
        let Task { run, trial, config, fold, seed, .. } = *task;
        let mut settings = config.settings();
        settings.retain(|key, _| key != "seeds" && key != "data.fold");
        settings.extend([("run".into(), json!(run)), ("seed".into(), json!(seed))]);
        settings.extend(fold.map(|fold| ("fold".into(), json!(fold))));
        let identity =
            self.tracker.and_then(|_| self.identity(task).ok()).unwrap_or(json!(settings));
        let parent = self.tracker.map(|tracker| &tracker.id);
        let text = |(key, value): (String, Value)| {
            (key, value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        };
        Entry {
            tracker: self.tracker,
            id: id(&json!([parent, run, trial.is_some(), fold, seed, identity])),
            name: task.label(),
            params: settings.into_iter().map(text).collect(),
            begun: Once::new(),
        }
    }
}

fn begin(tracker: &Tracker, id: &str, name: &str, params: BTreeMap<String, String>) {
    tracker.record(LogEvent::Declare { run: id.into(), name: name.into(), params });
    tracker.record(LogEvent::Status { run: id.into(), status: TrackedStatus::Running });
    for (name, value) in tracker.tags.clone() {
        tracker.record(LogEvent::Tag { run: id.into(), name, value });
    }
}

pub struct Entry<'a> {
    tracker: Option<&'a Tracker>,
    id: String,
    name: String,
    params: BTreeMap<String, String>,
    /// It enters the log with its first news, not while it waits for its turn.
    begun: Once,
}

impl Entry<'_> {
    fn record(&self, event: impl FnOnce(String) -> LogEvent) {
        let Some(tracker) = self.tracker else { return };
        self.begun.call_once(|| {
            if !tracker.has_finished(&self.id) {
                begin(tracker, &self.id, &self.name, self.params.clone());
            }
        });
        tracker.record(event(self.id.clone()));
    }

    fn measure(&self, name: &str, step: usize, value: f64) {
        self.record(|run| LogEvent::Metric { run, name: name.into(), step, value });
    }

    fn tag(&self, name: &str, value: &str) {
        self.record(|run| LogEvent::Tag { run, name: name.into(), value: value.into() });
    }

    pub fn hear(&self, event: engine::JobEvent) {
        match event {
            engine::JobEvent::Measured { name, step, value } => self.measure(&name, step, value),
            _ if !self.begun.is_completed() => self.tag("cb.outcome", "running"),
            _ => {}
        }
    }

    pub fn finish(&self, validated: &Validated, test: Option<&Scores>, pruned: bool) {
        let Validated { trained, val, finding, .. } = validated;
        let curve = Curve::open(&trained.model.folder).unwrap_or_default();
        curve.points().for_each(|(name, step, value)| self.measure(name, step, value));
        for (split, scores) in [("val", val.as_ref()), ("test", test)] {
            for (metric, &value) in scores.iter().flat_map(|scores| &scores.metrics) {
                self.measure(&format!("{split}_{}", metric.name()), 0, value);
            }
        }
        trained.seconds.into_iter().for_each(|seconds| self.measure("fit_seconds", 0, seconds));
        if let Some(finding) = finding {
            self.tag("cb.audit", if *finding == AuditOutcome::Passed { "causal" } else { "leaks" });
        }
        self.tag("cb.outcome", if pruned { "pruned" } else { "ok" });
        self.record(|run| LogEvent::Status { run, status: TrackedStatus::Finished });
    }

    pub fn fail(&self, error: &anyhow::Error) {
        if !error.downcast_ref().is_some_and(StepError::is_inconclusive) {
            self.tag("cb.outcome", &format!("failed: {error:#}"));
            self.record(|run| LogEvent::Status { run, status: TrackedStatus::Failed });
        }
    }
}

/// Gives the parent each run's mean test scores and the report, and ends it.
pub fn conclude(
    tracker: &Tracker,
    experiment: &Experiment,
    results: &Results,
    exit: Exit,
    out: &Path,
) -> Result<()> {
    for (run, result) in experiment.runs.iter().zip(&results.runs) {
        for (metric, score) in result.test.iter().flat_map(|test| &test.metrics) {
            let Some(score) = score else { continue };
            let name = format!("{}/test_{}", run.slug, metric.name());
            tracker.record(LogEvent::Metric {
                run: tracker.id.clone(),
                name,
                step: 0,
                value: score.mean,
            });
        }
    }
    let status = if exit == Exit::Done { TrackedStatus::Finished } else { TrackedStatus::Failed };
    tracker.record(LogEvent::Status { run: tracker.id.clone(), status });
    tracker.attach(out, &["index.html", "results.json"])
}
