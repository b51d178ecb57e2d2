//! Compares the runs that were scored on the same rows.

use anyhow::Result;

use crate::data::SplitName;
use crate::engine::{Engine, Input};
use crate::eval::{Analysis, RowSelection};
use crate::pipeline::parallel::try_fan_out;
use crate::pipeline::run::{FinishedRun, RunOutcome, analyse};
use crate::report::{self, RunResult, SampleResults};
use crate::steps::compare::Compare;

/// Fills in the paired differences of each run that has an analysis.
pub fn compare(
    engine: &Engine,
    runs: &mut [RunResult],
    analyses: &[Option<Input>],
    baseline: Option<&str>,
) -> Result<()> {
    report::compare_runs(runs, baseline, |_, peers, baselines| {
        let analyses = peers.iter().filter_map(|&index| analyses[index].clone()).collect();
        engine.run(&Compare { analyses, baselines }, "the runs")
    })
}

/// For each sample of test rows that only some runs were limited to, compares all runs on it.
pub fn compare_on_samples(
    engine: &Engine,
    outcomes: &[RunOutcome],
    results: &[RunResult],
    baseline: Option<&str>,
) -> Result<Vec<SampleResults>> {
    let finished = outcomes.iter().zip(results);
    let finished = Vec::from_iter(
        finished.filter_map(|(outcome, result)| Some((outcome.finished()?, result))),
    );
    let test_split = |run: &FinishedRun| run.scored.split(SplitName::Test);

    let (mut samples, mut seen) = (Vec::new(), Vec::new());
    for &(sampled, _) in finished.iter().filter(|(_, result)| result.sample) {
        let rows_of = |run: &FinishedRun| RowSelection { history: None, ..run.config.eval.clone() };
        let selection = &rows_of(sampled);
        let has_selection = |run: &FinishedRun| rows_of(run) == *selection;
        if seen.contains(selection) || finished.iter().all(|(run, _)| has_selection(run)) {
            continue;
        }
        seen.push(selection.clone());

        let mut peers = finished.clone();
        // An LLM has predictions for its own sample only.
        peers.retain(|(run, _)| {
            (has_selection(run) || run.config.host.is_free())
                && run.config.eval.observed == selection.observed
                && test_split(run).same_content(&test_split(sampled))
        });
        let rescored =
            try_fan_out(&peers, |(run, result)| rescore(engine, run, result, selection))?;
        let (mut runs, analyses): (Vec<_>, Vec<_>) =
            rescored.into_iter().map(|(result, analysis)| (result, Some(analysis))).unzip();
        compare(engine, &mut runs, &analyses, baseline)?;
        samples.push(SampleResults { rows: selection.max_rows.as_usize(), runs });
    }
    Ok(samples)
}

/// A run's result on the selected rows, and its analysis.
fn rescore(
    engine: &Engine,
    run: &FinishedRun,
    RunResult { name, kind, variant, audit, observed, config, .. }: &RunResult,
    selection: &RowSelection,
) -> Result<(RunResult, Input)> {
    let analysis = analyse(
        engine,
        &run.config,
        &run.scored,
        &run.replicates,
        selection,
        &format!("{name}, sample"),
    )?;
    let mut result = RunResult {
        name: name.clone(),
        kind: kind.clone(),
        variant: variant.clone(),
        audit: *audit,
        observed: *observed,
        sample: true,
        config: config.clone(),
        ..RunResult::default()
    };
    result.set_scores(Analysis::open(&analysis)?);
    Ok((result, analysis))
}
