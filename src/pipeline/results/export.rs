//! Describes one run, and copies its analysis, predictions and models out of the cache.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::earlier::basis;
use super::last_run::LastRun;
use crate::config::Limit;
use crate::data::SplitName;
use crate::dataset::Split;
use crate::engine::{Engine, StepError};
use crate::eval::audit::AuditOutcome;
use crate::eval::{Analysis, Metric, ReplicateStats};
use crate::experiment::{Experiment, Plan, Run};
use crate::models::FitRecord;
use crate::models::saved::FINAL_DIR;
use crate::models::saved::Origin;
use crate::pipeline::model::{self, ModelSource, Models};
use crate::pipeline::run::{FinishedRun, Replicate, RunOutcome, RunState, TrialRun};
use crate::report::{
    ANALYSIS_DIR, AuditStatus, Cost, MODELS_DIR, OutputFolder, PREDICTIONS_DIR, RunResult,
    RunStatus, SplitScores, TrialResult, add_slices,
};
use crate::steps::score::Scores;

/// The folders in `out` that a run's files are copied to.
pub fn run_folders(run: &Run, out: &Path) -> impl Iterator<Item = PathBuf> {
    let models = run.configs().all(|config| config.saved.is_none()).then_some(MODELS_DIR);
    [ANALYSIS_DIR, PREDICTIONS_DIR]
        .into_iter()
        .chain(models)
        .map(|name| out.join(name).join(&run.slug))
}

pub fn export_run(
    models: &Models,
    experiment: &Experiment,
    run: &Run,
    outcome: &RunOutcome,
    out: &OutputFolder,
) -> Result<RunResult> {
    let engine = models.context().engine;
    let RunOutcome { state, trials, winner } = outcome;
    let mut result = RunResult {
        name: run.name.clone(),
        kind: run.kind.clone(),
        variant: run.variant.clone(),
        trials: trials.iter().map(trial_result).collect(),
        selected: winner.map(|index| trials[index].params.clone()).unwrap_or_default(),
        ..RunResult::default()
    };
    if let Plan::Sweep(sweep) = &run.plan {
        (result.sweep_metric, result.search_space) = (Some(sweep.metric), sweep.space());
        result.on_edge = sweep.edges(&result.selected);
    }
    match state {
        RunState::Skipped { reason } => {
            (result.status, result.reason) = (RunStatus::Skipped, Some(reason.clone()));
        }
        RunState::Failed(error) => {
            (result.status, result.reason) = (status_after(error), Some(error.to_string()));
            if matches!(error, StepError::Leaks(_)) {
                result.audit = AuditStatus::Leaks;
            }
        }
        RunState::Finished(finished) => {
            summarise(finished, &mut result)?;
            result.basis = basis(engine, experiment, run, finished)?;
            if let Some(basis) = &result.basis {
                // Without it, `cb check` only says less.
                let _ = LastRun::record(engine, experiment, run, basis.files.clone());
            }
            (result.audit, result.reason) = audit_status(&finished.replicates, trials);
            audit_data(models, finished, &mut result)?;
            result.audit_shift = largest_shift(&finished.replicates, trials);
            copy_files(engine, finished, &run.slug, out, &mut result)?;
        }
    }
    Ok(result)
}

/// Adds what is known of the data: the leaks that were kept, and test rows that were trained on.
fn audit_data(models: &Models, run: &FinishedRun, result: &mut RunResult) -> Result<()> {
    if result.audit != AuditStatus::Passed {
        return Ok(());
    }
    let earlier = run.config.earlier_model();
    let overlap = earlier
        .map(|model| model::overlap(model, &run.scored, run.config.data.split))
        .transpose()?
        .flatten();
    match overlap {
        // `cb eval` scores a model on whatever rows it is given, and ranks it against no other.
        Some(leak) if models.source == ModelSource::Train => {
            (result.audit, result.reason) = (AuditStatus::Leaks, Some(leak.message));
        }
        None if !run.dataset().summary.keeps_a_leak() => {}
        _ => result.audit = AuditStatus::LeakKept,
    }
    Ok(())
}

fn cost(FinishedRun { config, replicates, .. }: &FinishedRun) -> Cost {
    let mean = |value: &dyn Fn(&Replicate) -> Option<f64>| {
        Some(replicates.iter().map(value).sum::<Option<f64>>()? / replicates.len() as f64)
    };
    let usage = |replicate: &Replicate| {
        replicate.evaluation.model.fit_usage().filter(|_| config.host.is_free())
    };
    let parameters =
        mean(&|it| Some(FitRecord::open(&it.evaluation.model.folder).parameters? as f64));
    let memory = mean(&|it| Some(usage(it)?.peak_memory_bytes as f64)).filter(|&bytes| bytes > 0.0);
    let test_rows =
        |replicate: &Replicate| replicate.evaluation.dataset.summary.rows[&SplitName::Test] as f64;
    Cost {
        parameters: parameters.map(|mean| mean.round() as u64),
        fit_cpu_seconds: mean(&|it| Some(usage(it)?.cpu_seconds)),
        predict_microseconds: mean(&|it| Some(1e6 * it.test.cpu_seconds? / test_rows(it))),
        peak_memory_bytes: memory.map(|mean| mean as u64),
    }
}

fn summarise(run: &FinishedRun, result: &mut RunResult) -> Result<()> {
    let FinishedRun { config, replicates, analysis, .. } = run;
    let (first, evaluations) =
        (&replicates[0], || replicates.iter().map(|replicate| &replicate.evaluation));
    let mut analysis = Analysis::open(analysis)?;
    (result.config, result.cost) = (config.settings(), cost(run));
    add_slices(result, std::mem::take(&mut analysis.diagnostics.slices));
    result.set_scores(analysis);
    let val: Option<Vec<_>> = evaluations().map(|it| it.val.as_ref()).collect();
    result.val = val.as_deref().map(pool_scores);

    result.replies = first.test.replies.clone();
    result.sample = config.eval.max_rows != Limit::All
        && config.eval.is_sampled(&Split::open(&run.dataset().split(SplitName::Test))?);
    result.observed = config.eval.observed.map(|share| share.0);
    let seconds: Option<f64> = evaluations().map(|it| Some(it.model.fit_usage()?.seconds)).sum();
    result.fit_seconds = seconds.map(|total| total / replicates.len() as f64);
    result.curve = first.evaluation.model.curve();
    result.interpreter = first.evaluation.model.python.clone().map(|python| python.versions);
    result.kind = config.model.kind.clone();
    Ok(())
}

/// The statistics of each metric that is defined for every replicate.
fn pool_scores(replicates: &[&Scores]) -> SplitScores {
    let statistic = |&metric: &Metric| {
        let values = replicates.iter().map(|scores| scores.metrics.get(&metric).copied());
        Some((metric, ReplicateStats::of(values.collect::<Option<_>>()?)))
    };
    let first = replicates[0];
    SplitScores::new(first.rows, first.metrics.keys().filter_map(statistic).collect())
}

/// The status, and the evidence of a leak in any of the run's models, including its trials'.
fn audit_status(replicates: &[Replicate], trials: &[TrialRun]) -> (AuditStatus, Option<String>) {
    let audits = || replicates.iter().flat_map(|replicate| &replicate.evaluation.audit);
    let in_trial = |trial: &TrialRun| {
        let evidence = first_leak(&trial.result.as_ref().ok()?.audits)?;
        Some(format!("in its trial {}, {evidence}", Value::from(trial.params.clone())))
    };
    match first_leak(audits()).or_else(|| trials.iter().find_map(in_trial)) {
        Some(evidence) => (AuditStatus::Leaks, Some(evidence)),
        None if audits().next().is_some() => (AuditStatus::Passed, None),
        None => (AuditStatus::NotApplicable, None),
    }
}

/// The largest shift in the audits of the run's models, including its trials'.
fn largest_shift(replicates: &[Replicate], trials: &[TrialRun]) -> Option<f32> {
    let of_trials = trials.iter().flat_map(|trial| &trial.result).flat_map(|score| &score.audits);
    let audits =
        replicates.iter().flat_map(|replicate| &replicate.evaluation.audit).chain(of_trials);
    audits.map(|audit| audit.largest_shift).reduce(f32::max)
}

fn first_leak<'a>(audits: impl IntoIterator<Item = &'a AuditOutcome>) -> Option<String> {
    audits.into_iter().find_map(|audit| audit.leak.clone())
}

/// Copies the run's files into `out`, and lists their relative paths in `result`.
fn copy_files(
    engine: &Engine,
    run: &FinishedRun,
    slug: &str,
    out: &OutputFolder,
    result: &mut RunResult,
) -> Result<()> {
    let analysis = format!("{ANALYSIS_DIR}/{slug}");
    out.copy(&run.analysis, analysis.as_ref())?;
    result.analysis = Some(analysis);

    for Replicate { fold, seed, evaluation, test_scores, .. } in &run.replicates {
        let name = format!("{slug}/fold-{}-seed-{seed}", fold.unwrap_or(0));
        let predictions = format!("{PREDICTIONS_DIR}/{name}.parquet");
        out.copy(&test_scores.prediction_file(), predictions.as_ref())?;
        result.predictions.push(predictions);

        if matches!(evaluation.model.origin.value, Origin::Fitted { .. }) {
            let folder = format!("{MODELS_DIR}/{name}");
            model::export(engine, evaluation, &run.config, *seed, out, folder.as_ref())?;
            result.models.push(folder);
        }
    }
    match &run.refitted {
        Some(Ok(refitted)) => {
            let folder = format!("{MODELS_DIR}/{slug}/{FINAL_DIR}");
            model::export(
                engine,
                refitted,
                &run.config,
                run.config.seeds[0],
                out,
                folder.as_ref(),
            )?;
            result.final_model = Some(folder);
        }
        Some(Err(error)) => _ = result.reason.get_or_insert(format!("its refit failed: {error}")),
        None => {}
    }
    Ok(())
}

fn status_after(error: &StepError) -> RunStatus {
    if matches!(error, StepError::Cancelled) { RunStatus::Skipped } else { RunStatus::Failed }
}

fn trial_result(TrialRun { params, result, .. }: &TrialRun) -> TrialResult {
    let (status, reason) = match result {
        Ok(score) if score.pruned => (RunStatus::Pruned, first_leak(&score.audits)),
        Ok(score) => (RunStatus::Ok, first_leak(&score.audits)),
        Err(error) => (status_after(error), Some(error.to_string())),
    };
    let score = result.as_ref().ok();
    TrialResult {
        params: params.clone(),
        status,
        val: score.and_then(|score| score.val),
        epochs: score.and_then(|score| score.epochs),
        reason,
    }
}
