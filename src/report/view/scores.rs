//! The tables of test scores.

use serde::Serialize;

use super::format::with_separators;
use crate::eval::{Direction, Metric, ReplicateStats};
use crate::report::metrics;
use crate::report::names::distinct;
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

/// All strings are empty where the metric is undefined.
#[derive(Clone, Default, Serialize)]
pub struct ScoreCell {
    pub mean: String,
    /// The standard deviation over seeds and folds, if they differ.
    pub std: String,
    pub interval: String,
    /// Whether no ranked run does better.
    pub best: bool,
    /// Whether it is not the best, but not significantly different from the best.
    pub tied: bool,
    /// A few words that qualify the score, or stand in for it.
    pub note: String,
}

impl ScoreCell {
    /// A run's score, marked by how it compares with those of its `peers`, which include it.
    pub(super) fn new(run: &RunResult, metric: Metric, peers: &[&RunResult]) -> Self {
        let Some(score) = run.test_score(metric) else { return Self::default() };
        let objective = |run: &RunResult| {
            run.rank.and(run.test_score(metric)).map(|score| metric.objective(score.mean))
        };
        let best =
            run.rank.is_some() && peers.iter().all(|other| objective(other) <= objective(run));
        let test = run.comparisons.versus_best.get(&metric);
        let is_close = test.is_some_and(|comparison| !comparison.estimate.is_significant);
        Self { best, tied: !best && is_close, ..Self::unmarked(score) }
    }

    pub(super) fn unmarked(ReplicateStats { mean, std, ci95, .. }: &ReplicateStats) -> Self {
        Self {
            mean: format!("{mean:.4}"),
            std: if *std > 0.0 { format!("{std:.4}") } else { String::new() },
            interval: ci95.map(|[low, high]| format!("{low:.3}–{high:.3}")).unwrap_or_default(),
            ..Self::default()
        }
    }

    pub(super) fn with_note(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }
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
    let row = |run: &&RunResult| {
        let seconds =
            results.runs.iter().find(|full| full.name == run.name).and_then(|run| run.fit_seconds);
        ScoreRow {
            name: run.name.clone(),
            rank: run.rank.map(|rank| rank.to_string()).unwrap_or_default(),
            audit: if run.audit == AuditStatus::NotApplicable { "n/a" } else { run.audit.name() },
            audit_label: run.audit.label(),
            cells: metrics.iter().map(|&metric| ScoreCell::new(run, metric, runs)).collect(),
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
    let is_multi_step = metrics.iter().any(|metric| !metric.is_for_classifiers());
    (!rows.is_empty()).then(|| ScoreTable {
        caption: caption + &protocol_suffix(runs.iter().copied().filter(|_| is_multi_step)),
        headings: metrics.iter().copied().map(Metric::heading).collect(),
        is_loss: metrics
            .iter()
            .map(|metric| metric.descriptor().direction == Direction::LowerIsBetter)
            .collect(),
        rows,
        by_rank,
    })
}

/// What a caption ends with, if all these runs have the same protocol.
pub(super) fn protocol_suffix<'a>(runs: impl Iterator<Item = &'a RunResult>) -> String {
    match distinct(runs.map(RunResult::protocol)).as_slice() {
        [Some(protocol)] => format!(" ({protocol})"),
        _ => String::new(),
    }
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..0.1 => "<0.1 s".into(),
        ..100.0 => format!("{seconds:.1} s"),
        ..6000.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}
