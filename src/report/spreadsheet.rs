//! `results.csv`: a row for each run, with its test scores.

use std::iter::once;

use anyhow::Result;

use super::benchmark::{Benchmark, Column};
use super::escape;
use super::results::{Results, RunResult};
use crate::eval::Metric;

pub const FILE: &str = "results.csv";

pub fn of_results(results: &Results) -> Result<Vec<u8>> {
    to_csv(once(header()).chain(results.runs.iter().map(|run| record(results, run))))
}

/// The rows of every data set, after a `dataset` column.
pub fn of_benchmark(benchmark: &Benchmark) -> Result<Vec<u8>> {
    let records = benchmark.columns.iter().flat_map(|Column { name, results, .. }| {
        results
            .runs
            .iter()
            .map(|run| [vec![escape::spreadsheet(name)], record(results, run)].concat())
    });
    to_csv(once([vec!["dataset".into()], header()].concat()).chain(records))
}

fn to_csv(mut records: impl Iterator<Item = Vec<String>>) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    records.try_for_each(|record| writer.write_record(record))?;
    Ok(writer.into_inner()?)
}

fn header() -> Vec<String> {
    let fields =
        ["name", "kind", "status", "audit", "rank", "simulated", "rows", "sample", "fit_seconds"];
    let scores = Metric::ALL.into_iter().flat_map(|metric| {
        ["", "_std", "_low", "_high"].map(|suffix| metric.name().to_owned() + suffix)
    });
    fields
        .into_iter()
        .map(String::from)
        .chain(scores)
        .chain(["test_set".into(), "observed".into()])
        .collect()
}

fn record(results: &Results, run: &RunResult) -> Vec<String> {
    let fields = [
        escape::spreadsheet(&run.name),
        escape::spreadsheet(&run.kind),
        run.status.name().into(),
        run.audit.name().into(),
        or_empty(run.rank),
        results.data.simulated.to_string(),
        or_empty(run.test.as_ref().map(|test| test.rows)),
        run.sample.to_string(),
        or_empty(run.fit_seconds.map(|seconds| format!("{seconds:.3}"))),
    ];
    let scores = Metric::ALL.into_iter().flat_map(|metric| {
        let score = run.test_score(metric);
        let bound = |side: usize| Some(score?.ci95?[side]);
        [score.map(|score| score.mean), score.map(|score| score.std), bound(0), bound(1)]
    });
    fields
        .into_iter()
        .chain(scores.map(or_empty))
        .chain([or_empty(run.test_set.as_ref()), or_empty(run.observed)])
        .collect()
}

fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
