//! Logs the results to the experiment's parent run.

use std::path::Path;

use anyhow::Result;

use crate::experiment::Experiment;
use crate::pipeline::Exit;
use crate::report::Results;
use crate::track::{LogEvent, TrackedStatus, Tracker};

/// Logs each run's mean test scores, ends the parent run, and attaches the report in `out`.
pub fn track_results(
    tracker: &Tracker,
    experiment: &Experiment,
    results: &Results,
    exit: Exit,
    out: &Path,
) -> Result<()> {
    let parent = || tracker.id.clone();
    for run in &experiment.runs {
        let test = results.run(&run.name).and_then(|result| result.test.as_ref());
        for (metric, score) in test.iter().flat_map(|test| &test.metrics) {
            let Some(score) = score else { continue };
            let name = format!("{}/test_{}", run.slug, metric.name());
            tracker.record(LogEvent::Metric { run: parent(), name, step: 0, value: score.mean });
        }
    }
    let status = if exit == Exit::Done { TrackedStatus::Finished } else { TrackedStatus::Failed };
    tracker.record(LogEvent::Status { run: parent(), status });
    tracker.attach(out, &["index.html", Results::FILE])
}
