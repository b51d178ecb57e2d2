//! Assembles an experiment's results from its runs.

use std::path::Path;

use anyhow::Result;

use super::comparison::{compare, compare_on_samples};
use super::data_info::data_info;
use super::export::export_run;
use super::illustrations::illustrate;
use super::provenance::provenance;
use crate::engine::{StepCounts, StepError};
use crate::eval::Metric;
use crate::experiment::{Experiment, Run};
use crate::pipeline::run::RunOutcome;
use crate::pipeline::{Exit, Models};
use crate::report::{AuditStatus, Results, RunResult, RunStatus, StepTotals};

/// Fills `out` with everything except the report itself.
pub fn export(
    models: &Models,
    experiment: &Experiment,
    outcomes: &[RunOutcome],
    out: &Path,
) -> Result<(Results, Exit)> {
    let (engine, baseline) = (models.context().engine, experiment.baseline.as_deref());
    let runs = experiment.runs.iter().zip(outcomes);
    let runs = runs.map(|(run, outcome)| export_run(engine, run, outcome, out));
    let mut runs = runs.collect::<Result<Vec<_>>>()?;

    let errors = outcomes.iter().flat_map(RunOutcome::errors).map(Exit::from);
    let leaks = runs.iter().any(|run| run.audit == AuditStatus::Leaks).then_some(Exit::Failed);
    let mut exit = errors.chain(leaks).fold(Exit::Done, Exit::max);

    let mut data = data_info(models, experiment, outcomes)?;
    if runs.iter().any(lacks_auc) {
        data.warn(
            "the test answers are all right or all wrong, so AUC and the ranks are undefined"
                .into(),
        );
    }

    let analysis = |outcome: &RunOutcome| Some(outcome.finished()?.analysis.as_input());
    let analyses = Vec::from_iter(outcomes.iter().map(analysis));
    let samples = compare(engine, &mut runs, &analyses, baseline)
        .and_then(|()| compare_on_samples(engine, outcomes, &runs, baseline));
    // After --fail-fast or on a full disk, the scores are still worth having.
    let samples = samples.unwrap_or_else(|error| {
        data.warn(format!("the runs were not compared: {error:#}"));
        exit = exit.max(Exit::Failed);
        Vec::new()
    });

    let mut results = Results { data, runs, samples, ..empty_results(experiment) };
    results.rank();
    if let Err(error) = illustrate(models, experiment, outcomes, &mut results, out) {
        results.data.warn(format!("the report has no traces: {error:#}"));
    }
    let StepCounts { ran, cached, failed } = engine.step_counts();
    results.steps = StepTotals { ran, cached, failed };
    Ok((results, exit))
}

/// The results on a data set that failed before any run could start.
pub fn without_data(experiment: &Experiment, error: &StepError) -> Results {
    let failed = |Run { name, kind, .. }: &Run| RunResult {
        name: name.clone(),
        kind: kind.clone(),
        status: RunStatus::Failed,
        reason: Some(error.to_string()),
        ..RunResult::default()
    };
    let runs = experiment.runs.iter().map(failed).collect();
    Results { error: Some(error.to_string()), runs, ..empty_results(experiment) }
}

fn empty_results(experiment: &Experiment) -> Results {
    Results {
        dataset: experiment.dataset_name().map(str::to_owned),
        baseline: experiment.baseline.clone(),
        metrics: experiment.metrics.clone(),
        provenance: provenance(experiment),
        ..Results::new(experiment.name.clone())
    }
}

fn lacks_auc(run: &RunResult) -> bool {
    run.test_score(Metric::Accuracy).is_some() && run.test_score(Metric::Auc).is_none()
}
