//! Assembles an experiment's results from its runs.

use std::collections::BTreeSet;

use anyhow::Result;

use super::comparison::{compare, compare_on_samples};
use super::data_info::data_info;
use super::earlier::EarlierResults;
use super::export::export_run;
use super::illustrations::illustrate;
use super::provenance::provenance;
use crate::engine::{StepCounts, StepError};
use crate::eval::Metric;
use crate::experiment::{Config, Experiment, Run};
use crate::pipeline::run::RunOutcome;
use crate::pipeline::{Exit, Models};
use crate::report::{
    self, AuditStatus, MODELS_DIR, OutputFolder, Results, RunResult, RunStatus, StepTotals,
};

/// Fills `out` with everything except the report itself.
pub fn export(
    models: &Models,
    experiment: &Experiment,
    outcomes: &[RunOutcome],
    out: &OutputFolder,
) -> Result<(Results, Exit)> {
    let (engine, baseline) = (models.context().engine, experiment.baseline.as_deref());
    let runs = experiment.runs.iter().zip(outcomes);
    let runs = runs.map(|(run, outcome)| export_run(models, experiment, run, outcome, out));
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

    let analysis = |outcome: &RunOutcome| Some(outcome.finished()?.analysis.clone());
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
    let earlier =
        EarlierResults { engine, outline: &experiment.outline, dataset: experiment.own_outline() };
    if let Some(kept) = earlier.keep(&results.runs, out)? {
        report::absorb(&mut results, kept);
        earlier.arrange(&mut results, out)?;
    }
    keep_inputs(models, experiment, out);
    let StepCounts { ran, cached, failed } = engine.step_counts();
    results.steps = StepTotals { ran, cached, failed };
    Ok((results, exit))
}

/// Keeps the earlier files that this command has read, and all the models if it only scores saved ones.
fn keep_inputs(models: &Models, experiment: &Experiment, out: &OutputFolder) {
    let mut inputs = models.context().engine.input_files();
    inputs.extend(experiment.configs().flat_map(Config::input_files));
    let inputs = BTreeSet::from_iter(inputs.iter().flat_map(|file| file.canonicalize()));
    let saves_no_model = experiment.configs().all(|config| config.saved.is_some());
    out.keep(|name| {
        (saves_no_model && name.starts_with(MODELS_DIR))
            || out.root().join(name).canonicalize().is_ok_and(|file| inputs.contains(&file))
    });
}

/// The results on a data set that was not selected, or on which no run could start because of
/// `failure`. `None` if there is nothing to show.
pub fn without_running(
    earlier: EarlierResults,
    failure: Option<(&Experiment, &StepError)>,
    out: &OutputFolder,
) -> Result<Option<Results>> {
    let failed = failure.map(|(experiment, error)| without_data(experiment, error));
    let Some(mut results) = earlier.keep(&[], out)? else { return Ok(failed) };
    if let Some(Results { error: Some(error), mut runs, .. }) = failed {
        runs.retain(|run| results.run(&run.name).is_none());
        results.runs.extend(runs);
        results.data.warn(format!("these are earlier scores, since no run could start: {error}"));
    }
    earlier.arrange(&mut results, out)?;
    Ok(Some(results))
}

fn without_data(experiment: &Experiment, error: &StepError) -> Results {
    let failed = |Run { name, kind, variant, .. }: &Run| RunResult {
        variant: variant.clone(),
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
        report: experiment.report.clone(),
        provenance: provenance(experiment),
        ..Results::new(experiment.name.clone())
    }
}

fn lacks_auc(run: &RunResult) -> bool {
    run.test_score(Metric::Accuracy).is_some() && run.test_score(Metric::Auc).is_none()
}
