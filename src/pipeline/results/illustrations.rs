//! The best run's traces and confused images, which the report shows.

use anyhow::Result;

use crate::data::{MultiConcept, SplitName};
use crate::dataset::Split;
use crate::eval::trace::{TraceRequest, TracedConcepts};
use crate::experiment::Experiment;
use crate::pipeline::model::Models;
use crate::pipeline::run::RunOutcome;
use crate::report::{ANALYSIS_DIR, OutputFolder, Results};
use crate::rng::stable_hash;

const TRACES: &str = "traces.json";
const CONFUSED_IMAGES: &str = "confused_images.json";
const LEARNERS: usize = 3;
const STEPS: usize = 60;
const CONCEPTS: usize = 12;

/// Writes the files into `out`, and lists them in the run's result. An LLM is passed over, since
/// its traces would cost money.
pub fn illustrate(
    models: &Models,
    experiment: &Experiment,
    outcomes: &[RunOutcome],
    results: &mut Results,
    out: &OutputFolder,
) -> Result<()> {
    // The report's details are about the rows of the first ranked run.
    let test_set =
        results.runs.iter().find(|run| run.rank.is_some()).and_then(|run| run.test_set.clone());
    let runs = experiment.runs.iter().zip(outcomes).zip(&mut results.runs);
    let ranked = runs.filter_map(|((run, outcome), result)| {
        let finished = outcome
            .finished()
            .filter(|run| run.config.host.is_free() && result.test_set == test_set)?;
        Some((result.rank?, run, finished, result))
    });
    let Some((_, run, finished, result)) = ranked.min_by_key(|&(rank, ..)| rank) else {
        return Ok(());
    };
    let (engine, dataset) = (models.context().engine, finished.dataset());
    let path = |file| format!("{ANALYSIS_DIR}/{}/{file}", run.slug);

    if let Some(thumbnails) = dataset.thumbnails(engine)? {
        out.write(path(CONFUSED_IMAGES), serde_json::to_vec(&thumbnails)?)?;
        result.confused_images = Some(path(CONFUSED_IMAGES));
    }
    let learners = sample_learners(&Split::open(&dataset.split(SplitName::Test))?);
    let request = TraceRequest {
        concepts: TracedConcepts::MostPractised(CONCEPTS),
        max_steps: Some(STEPS),
        members_only: finished.config.data.multi_concept == MultiConcept::Shared,
    };
    let traces = models.trace(
        &finished.config,
        &finished.replicates[0].evaluation,
        &run.label,
        learners,
        request,
    )?;
    out.write(path(TRACES), serde_json::to_vec(&traces)?)?;
    result.traces = Some(path(TRACES));
    Ok(())
}

/// A seeded sample of the learners, among those whose histories fill the most steps.
fn sample_learners(test: &Split) -> Vec<String> {
    let mut histories = Vec::from_iter(test.histories());
    histories.sort_by_cached_key(|history| {
        (STEPS.saturating_sub(history.rows.len()), stable_hash("trace", history.learner))
    });
    histories.iter().take(LEARNERS).map(|history| history.learner.to_owned()).collect()
}
