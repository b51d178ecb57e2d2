//! The tables of test scores.

use serde::Serialize;

use super::cell::ScoreCell;
use super::format::with_separators;
use super::paper::Improvement;
use crate::eval::{Direction, Metric};
use crate::report::metrics;
use crate::report::protocol::Protocol;
use crate::report::results::{AuditStatus, Results, RunResult, SampleResults};

#[derive(Serialize)]
pub struct ScoreTable {
    pub caption: String,
    pub headings: Vec<&'static str>,
    /// For each heading, whether lower is better.
    pub is_loss: Vec<bool>,
    pub rows: Vec<ScoreRow>,
    /// The row indices in order of rank.
    by_rank: Vec<usize>,
    /// One for each metric.
    #[serde(skip)]
    pub(super) improvements: Vec<Option<Improvement>>,
}

#[derive(Serialize)]
pub struct ScoreRow {
    pub name: String,
    pub rank: String,
    /// `causal`, `leak_kept`, `leaks` or `n/a`, for templates to test.
    pub audit: &'static str,
    pub audit_label: &'static str,
    pub cells: Vec<ScoreCell>,
    /// The time of one fit, with a unit.
    pub fit_time: String,
    /// The same in seconds, for sorting.
    pub seconds: String,
}

/// One table for each test set, then one for each sample, then one for the classifiers.
pub fn score_tables(results: &Results) -> Vec<ScoreTable> {
    let columns = &metrics::for_tables(results);
    let sample_caption =
        |rows| format!("Test scores on a sample of {} rows", with_separators(rows));
    // A run scored only on a sample appears only in that sample's table.
    let test_sets =
        by_test_set(results.runs.iter().filter(|run| !run.sample || results.samples.is_empty()));
    let main = test_sets.iter().zip(1..).map(|((rows, runs), number)| {
        let caption = if test_sets.len() > 1 {
            format!("Test scores on test set {number} ({} rows)", with_separators(*rows))
        } else if runs.iter().all(|run| run.sample) {
            sample_caption(*rows)
        } else {
            "Test scores".into()
        };
        score_table(caption, columns, runs, results)
    });
    let samples = results.samples.iter().map(|SampleResults { rows, runs }| {
        score_table(sample_caption(*rows), columns, &Vec::from_iter(runs), results)
    });
    let recognition = score_table(
        format!("{} recognition", if results.is_about_birds() { "Species" } else { "Concept" }),
        &Vec::from_iter(Metric::ALL.into_iter().filter(|metric| metric.is_for_classifiers())),
        &Vec::from_iter(&results.runs),
        results,
    );
    main.chain(samples).chain([recognition]).flatten().collect()
}

/// Groups the runs that were scored on the same rows, with the number of those rows.
fn by_test_set<'a>(runs: impl Iterator<Item = &'a RunResult>) -> Vec<(usize, Vec<&'a RunResult>)> {
    let mut groups: Vec<(usize, Vec<&RunResult>)> = Vec::new();
    for (run, test) in runs.filter_map(|run| Some((run, run.test.as_ref()?))) {
        match groups.iter_mut().find(|(_, peers)| peers[0].test_set == run.test_set) {
            Some((_, peers)) => peers.push(run),
            None => groups.push((test.rows, vec![run])),
        }
    }
    groups
}

/// Omits the metrics that no run has and the runs that none applies to, and returns `None` if nothing remains.
fn score_table(
    caption: String,
    metrics: &[Metric],
    runs: &[&RunResult],
    results: &Results,
) -> Option<ScoreTable> {
    let has_score = |run: &RunResult, metric: Metric| run.test_score(metric).is_some();
    let metrics: Vec<Metric> = metrics
        .iter()
        .copied()
        .filter(|&metric| runs.iter().any(|run| has_score(run, metric)))
        .collect();
    let applies_to = |run: &RunResult, metric: Metric| {
        has_score(run, if metric.is_for_classifiers() { metric } else { Metric::Accuracy })
    };
    let (protocol, costs) = (Protocol::shared(runs.iter().copied()), metrics::costs(&[results]));
    let row = |run: &&RunResult| {
        let full = results.run(&run.name).unwrap_or(run);
        let (seconds, scores) =
            (full.fit_seconds, metrics.iter().map(|&it| ScoreCell::new(run, it, runs)));
        ScoreRow {
            name: protocol.row_name(run),
            rank: run.rank.map(|rank| rank.to_string()).unwrap_or_default(),
            audit: if run.audit == AuditStatus::NotApplicable { "n/a" } else { run.audit.name() },
            audit_label: run.audit.label(),
            cells: scores.chain(costs.iter().map(|&kind| ScoreCell::cost(full, kind))).collect(),
            fit_time: seconds.map(duration).unwrap_or_default(),
            seconds: seconds.map(|seconds| format!("{seconds:.3}")).unwrap_or_default(),
        }
    };
    let rows: Vec<ScoreRow> = runs
        .iter()
        .filter(|run| metrics.iter().any(|&metric| applies_to(run, metric)))
        .map(row)
        .collect();
    let mut by_rank = Vec::from_iter(0..rows.len());
    by_rank.sort_by_key(|&index| rows[index].rank.parse().unwrap_or(usize::MAX));
    let is_loss = |metric: &Metric| metric.descriptor().direction == Direction::LowerIsBetter;
    let predicts_answers = metrics.iter().any(|metric| !metric.is_for_classifiers());
    (!rows.is_empty()).then(|| ScoreTable {
        caption: if predicts_answers { protocol.append_to(&caption) } else { caption },
        headings: metrics
            .iter()
            .map(|it| it.heading())
            .chain(costs.iter().map(|it| it.heading()))
            .collect(),
        is_loss: metrics.iter().map(is_loss).chain(costs.iter().map(|_| true)).collect(),
        rows,
        by_rank,
        improvements: metrics.iter().map(|&metric| Improvement::of(runs, metric)).collect(),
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
