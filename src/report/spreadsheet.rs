//! `results.csv`, with a row for each run, and `slices.csv`, with one for each of its groups of rows.

use std::iter::once;

use anyhow::Result;
use serde_json::Value;

use super::benchmark::{Benchmark, Column};
use super::cost::CostKind;
use super::escape;
use super::protocol::Protocol;
use super::results::{Results, RunResult};
use crate::eval::{Metric, SLICE_METRICS};

/// One of the two files.
pub struct Sheet {
    pub file: &'static str,
    header: fn() -> Vec<String>,
    records: fn(&Results, &RunResult) -> Vec<Vec<String>>,
}

pub const SHEETS: [Sheet; 2] = [
    Sheet { file: "results.csv", header, records: |results, run| vec![record(results, run)] },
    Sheet { file: "slices.csv", header: slice_header, records: slice_records },
];

impl Sheet {
    pub fn of_results(&self, results: &Results) -> Result<Vec<u8>> {
        to_csv(once((self.header)()).chain(self.records(results)))
    }

    /// The rows of every data set, after a `dataset` column.
    pub fn of_benchmark(&self, benchmark: &Benchmark) -> Result<Vec<u8>> {
        let records = benchmark.columns.iter().flat_map(|Column { name, results, .. }| {
            self.records(results).map(|record| [vec![escape::spreadsheet(name)], record].concat())
        });
        to_csv(once([vec!["dataset".into()], (self.header)()].concat()).chain(records))
    }

    fn records(&self, results: &Results) -> impl Iterator<Item = Vec<String>> {
        results.runs.iter().flat_map(|run| (self.records)(results, run))
    }
}

pub fn to_csv(mut records: impl Iterator<Item = Vec<String>>) -> Result<Vec<u8>> {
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
        .chain(["test_set".into(), "observed".into(), "protocol".into(), "varied".into()])
        .chain(CostKind::ALL.map(|kind| kind.name().into()))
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
    let varied = run.variant.of.as_ref().map(|_| Value::from(run.variant.settings.clone()));
    let scores = Metric::ALL.into_iter().flat_map(|metric| {
        let score = run.test_score(metric);
        let bound = |side: usize| Some(score?.ci95?[side]);
        [score.map(|score| score.mean), score.map(|score| score.std), bound(0), bound(1)]
    });
    fields
        .into_iter()
        .chain(scores.map(or_empty))
        .chain([
            or_empty(run.test_set.as_ref()),
            or_empty(run.observed),
            protocol(run),
            or_empty(varied),
        ])
        .chain(CostKind::ALL.map(|kind| or_empty(kind.of(&run.cost))))
        .collect()
}

const GROUP_FIELDS: [&str; 4] = ["rows", "learners", "correct", "predicted"];

fn slice_header() -> Vec<String> {
    let fields = ["name", "audit", "simulated", "protocol", "slice", "group"]
        .into_iter()
        .chain(GROUP_FIELDS);
    let scores = SLICE_METRICS.into_iter().flat_map(|metric| {
        ["", "_low", "_high", "_gap", "_gap_p"].map(|suffix| metric.name().to_owned() + suffix)
    });
    fields.map(String::from).chain(scores).collect()
}

fn slice_records(results: &Results, run: &RunResult) -> Vec<Vec<String>> {
    let record = |slice: &String, (name, group): (&String, &Value)| {
        let [run_name, slice_name, name] =
            [&run.name, slice, name].map(|text| escape::spreadsheet(text));
        let names = [
            run_name,
            run.audit.name().into(),
            results.data.simulated.to_string(),
            protocol(run),
            slice_name,
            name,
        ];
        let scores = SLICE_METRICS.into_iter().flat_map(|metric| {
            let (score, gap) =
                (&group[metric.name()], run.gaps.get(slice).and_then(|gaps| gaps.get(&metric)));
            let [mean, low, high] =
                [&score["mean"], &score["ci95"][0], &score["ci95"][1]].map(Value::as_f64);
            [mean, low, high, gap.map(|gap| gap.gap), gap.and_then(|gap| gap.p)]
        });
        let numbers = GROUP_FIELDS.map(|field| group[field].as_f64()).into_iter().chain(scores);
        names.into_iter().chain(numbers.map(or_empty)).collect()
    };
    let groups = run.slices.iter().filter_map(|(slice, groups)| Some((slice, groups.as_object()?)));
    groups
        .flat_map(|(slice, groups)| groups.iter().map(move |group| record(slice, group)))
        .collect()
}

fn protocol(run: &RunResult) -> String {
    Protocol::of(run).labels().join("; ")
}

fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
