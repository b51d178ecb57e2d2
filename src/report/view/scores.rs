//! The tables of test scores.

use serde::Serialize;

use super::{heading, thousands};
use crate::eval::{Metric, Statistic};
use crate::report::results::{AuditStatus, Results, RunResult};

/// Those that every run has come first, where a narrow screen shows them.
pub const COLUMNS: [Metric; 8] = [
    Metric::Auc,
    Metric::LogLoss,
    Metric::ErrorAp,
    Metric::MacroAccuracy,
    Metric::McAccuracy,
    Metric::McIncorrectAccuracy,
    Metric::McDistractorAccuracy,
    Metric::McLogLoss,
];

#[derive(Serialize)]
pub struct Table {
    pub caption: String,
    pub headings: Vec<&'static str>,
    /// For each heading, whether less is better.
    pub is_loss: Vec<bool>,
    pub rows: Vec<Row>,
    /// The rows' indices, the best first.
    by_rank: Vec<usize>,
}

#[derive(Serialize)]
pub struct Row {
    pub name: String,
    pub rank: String,
    pub audit: &'static str,
    pub cells: Vec<Cell>,
    /// The time of one fit, in words and in seconds.
    pub cost: String,
    pub seconds: String,
}

/// Every text is empty where the metric is undefined.
#[derive(Default, Serialize)]
pub struct Cell {
    pub mean: String,
    /// The deviation over seeds and folds, if they differ.
    pub std: String,
    pub interval: String,
    /// Whether no ranked run does better.
    pub best: bool,
    /// Whether it is not the best, but cannot be told from it.
    pub tied: bool,
}

pub fn tables(results: &Results) -> Vec<Table> {
    let scored = || results.runs.iter().filter_map(|run| Some((run, run.test.as_ref()?.rows)));
    let sample = |rows| format!("Test scores on a sample of {} rows", thousands(rows));
    let shared_sample = scored()
        .next()
        .filter(|_| results.samples.is_empty() && scored().all(|(run, _)| run.sample));
    let caption = shared_sample.map_or("Test scores".into(), |(_, rows)| sample(rows));
    // A run that has a place in a sample's table is shown there alone.
    let main: Vec<_> =
        results.runs.iter().filter(|run| !run.sample || results.samples.is_empty()).collect();
    let samples = results
        .samples
        .iter()
        .map(|own| table(sample(own.rows), &COLUMNS, &Vec::from_iter(&own.runs), results));
    let recognition = table(
        "Species recognition".into(),
        &Metric::RECOGNITION,
        &Vec::from_iter(&results.runs),
        results,
    );
    [table(caption, &COLUMNS, &main, results)]
        .into_iter()
        .chain(samples)
        .chain([recognition])
        .flatten()
        .collect()
}

/// The runs and the metrics that have any value; `None` if none has.
fn table(
    caption: String,
    metrics: &[Metric],
    runs: &[&RunResult],
    results: &Results,
) -> Option<Table> {
    let has = |run: &RunResult, metric: Metric| run.test_score(metric).is_some();
    let metrics: Vec<Metric> =
        metrics.iter().copied().filter(|&m| runs.iter().any(|run| has(run, m))).collect();
    let cell = |run: &RunResult, metric: Metric| {
        let objective = |run: &RunResult| {
            run.rank.and(run.test_score(metric)).map(|score| metric.objective(score.mean))
        };
        let best =
            objective(run).is_some() && runs.iter().all(|other| objective(other) <= objective(run));
        let versus = run.comparisons.versus_best.get(&metric);
        run.test_score(metric).map_or_else(
            Cell::default,
            |Statistic { mean, std, ci95, .. }| Cell {
                mean: format!("{mean:.4}"),
                std: if *std > 0.0 { format!("{std:.4}") } else { String::new() },
                interval: ci95.map(|[low, high]| format!("{low:.3}–{high:.3}")).unwrap_or_default(),
                best,
                tied: !best
                    && versus.map_or(run.rank.is_some() && ci95.is_none(), |versus| {
                        !versus.gap.distinguishable
                    }),
            },
        )
    };
    let row = |run: &&RunResult| {
        let seconds =
            results.runs.iter().find(|own| own.name == run.name).and_then(|own| own.fit_seconds);
        Row {
            name: run.name.clone(),
            rank: run.rank.map(|rank| rank.to_string()).unwrap_or_default(),
            audit: if run.audit == AuditStatus::NotApplicable { "n/a" } else { run.audit.name() },
            cells: metrics.iter().map(|&metric| cell(run, metric)).collect(),
            cost: seconds.map(duration).unwrap_or_default(),
            seconds: seconds.map(|seconds| format!("{seconds:.3}")).unwrap_or_default(),
        }
    };
    let rows: Vec<Row> =
        runs.iter().filter(|run| metrics.iter().any(|&m| has(run, m))).map(row).collect();
    let mut by_rank = Vec::from_iter(0..rows.len());
    by_rank.sort_by_key(|&index| rows[index].rank.parse().unwrap_or(usize::MAX));
    (!rows.is_empty()).then(|| Table {
        caption,
        headings: metrics.iter().copied().map(heading).collect(),
        is_loss: metrics.iter().map(|metric| metric.objective(1.0) < 0.0).collect(),
        rows,
        by_rank,
    })
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..0.1 => "<0.1 s".into(),
        ..100.0 => format!("{seconds:.1} s"),
        ..6000.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}
