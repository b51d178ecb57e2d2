//! The tables of models by data sets, and the notes on them.

use std::collections::BTreeSet;

use serde::Serialize;

use super::format::with_separators;
use super::latex::{self, LatexRow, LatexTable};
use super::scores::{ScoreCell, protocol_suffix};
use super::summary::{RunProblem, SummarySections};
use crate::eval::{Direction, Metric};
use crate::report::benchmark::{Benchmark, Column, MeanRank};
use crate::report::names::distinct;
use crate::report::results::{AuditStatus, Citation, RunResult, RunStatus};
use crate::report::{escape, metrics};

#[derive(Serialize)]
pub struct BenchmarkSections {
    pub title: String,
    /// A notice, if any data set is simulated.
    pub simulated: Option<String>,
    pub datasets: Vec<DatasetSummary>,
    /// One for each metric.
    pub tables: Vec<Matrix>,
    /// How the mean ranks are computed.
    pub ranking: String,
    /// A notice, if any compared run has only one seed.
    pub one_seed: Option<&'static str>,
    /// Those of each data set, such as the selected hyperparameters.
    pub notes: Vec<String>,
    /// Data sets that failed, and runs that failed, were skipped or leak.
    pub problems: Vec<RunProblem>,
    pub warnings: Vec<String>,
    citations: BTreeSet<Citation>,
    /// `tables`, split to fit a page.
    latex: Vec<LatexTable>,
    /// What their captions add.
    latex_notes: Vec<String>,
}

#[derive(Serialize)]
pub struct DatasetSummary {
    pub name: String,
    /// The relative address of its report.
    link: String,
    /// Its sizes, as a sentence.
    pub data: String,
    /// Its training, validation and test answers, and its test learners.
    sizes: [String; 4],
    simulated: bool,
}

/// One metric, with a row for each run and a column for each data set.
#[derive(Serialize)]
pub struct Matrix {
    pub caption: String,
    description: &'static str,
    pub is_loss: bool,
    /// The data sets, and in the first table the mean rank.
    pub headings: Vec<String>,
    pub rows: Vec<MatrixRow>,
}

#[derive(Serialize)]
pub struct MatrixRow {
    pub name: String,
    pub cells: Vec<ScoreCell>,
}

impl BenchmarkSections {
    pub fn new(benchmark: &Benchmark) -> Self {
        let (Benchmark { name, columns }, metrics) = (benchmark, benchmark.metrics());
        let summaries = Vec::from_iter(
            columns.iter().map(|column| (column, SummarySections::new(&column.results))),
        );
        let tables = Vec::from_iter(
            metrics.iter().map(|&metric| Matrix::new(benchmark, metric, metric == metrics[0])),
        );
        let simulated = simulated_notice(columns);
        let one_seed = summaries.iter().any(|(_, summary)| summary.one_seed.is_some()).then_some(
            "Where a run had one seed only, comparisons ignore the variance between seeds.",
        );
        let ranking = format!("Mean rank is by {}, over the data sets.", metrics[0].heading());
        let data_warnings = columns.iter().flat_map(|Column { name, results, .. }| {
            results.data.all_warnings().map(move |warning| format!("{name}: {warning}"))
        });
        let notes = summaries.iter().flat_map(|(Column { name, .. }, summary)| {
            summary.notes.iter().map(move |note| format!("{name}: {note}"))
        });
        let results = Vec::from_iter(columns.iter().map(|column| &column.results));
        Self {
            title: name.clone(),
            datasets: summaries.iter().map(DatasetSummary::new).collect(),
            notes: notes.collect(),
            problems: problems(&summaries),
            warnings: data_warnings.chain(metrics::warnings(&results)).collect(),
            citations: results.iter().flat_map(|results| results.data.citations.clone()).collect(),
            latex: tables.iter().flat_map(Matrix::latex_tables).collect(),
            latex_notes: one_seed.map(str::to_owned).into_iter().chain(simulated.clone()).collect(),
            simulated,
            tables,
            ranking,
            one_seed,
        }
    }
}

impl DatasetSummary {
    fn new((Column { name, folder, results }, summary): &(&Column, SummarySections)) -> Self {
        let (rows, learners) = (results.data.rows, results.data.learners);
        let sizes = [rows.train, rows.val, rows.test, learners.test].map(with_separators);
        Self {
            name: name.clone(),
            link: format!("{}/index.html", escape::url_segment(folder)),
            data: summary.data.clone(),
            sizes: if results.error.is_some() { sizes.map(|_| "–".into()) } else { sizes },
            simulated: results.data.simulated,
        }
    }
}

impl Matrix {
    fn new(benchmark: &Benchmark, metric: Metric, with_ranks: bool) -> Self {
        let runs = benchmark.columns.iter().flat_map(|column| &column.results.runs);
        let suffix = protocol_suffix(runs.filter(|run| run.test.is_some()));
        let row = |name: &str| {
            let scores = benchmark.columns.iter().map(|column| {
                let cell = score_cell(column, name, metric);
                match column.run(name).and_then(RunResult::protocol) {
                    Some(protocol) if suffix.is_empty() && !cell.mean.is_empty() => {
                        cell.with_note(protocol)
                    }
                    _ => cell,
                }
            });
            let rank = with_ranks.then(|| rank_cell(benchmark, name));
            MatrixRow { name: name.into(), cells: scores.chain(rank).collect() }
        };
        let names = benchmark.columns.iter().map(|column| column.name.clone());
        Self {
            caption: format!("{} on the test set{suffix}", metric.heading()),
            description: metric.descriptor().description,
            is_loss: metric.descriptor().direction == Direction::LowerIsBetter,
            headings: names.chain(with_ranks.then(|| "Mean rank".into())).collect(),
            rows: benchmark.run_names().into_iter().map(row).collect(),
        }
    }

    /// A paper has no use for a row without any score.
    fn latex_tables(&self) -> Vec<LatexTable> {
        let scored =
            self.rows.iter().filter(|row| row.cells.iter().any(|cell| !cell.mean.is_empty()));
        let rows = scored.map(|row| LatexRow { name: row.name.clone(), cells: row.cells.clone() });
        let direction = if self.is_loss { "lower" } else { "higher" };
        let caption = format!("{} ({direction} is better)", self.caption);
        latex::layout(&caption, &self.headings, &Vec::from_iter(rows))
    }
}

/// A leaking run's score is left out, and one that is not ranked says why.
fn score_cell(column: &Column, name: &str, metric: Metric) -> ScoreCell {
    let (empty, peers) = (ScoreCell::default(), column.ranked_runs(metric));
    let Some(run) = column.run(name) else { return empty };
    match run.test_score(metric) {
        _ if run.status != RunStatus::Ok => empty.with_note(run.status.name()),
        _ if run.audit == AuditStatus::Leaks => empty.with_note(run.audit.name()),
        None => empty,
        Some(_) if peers.iter().any(|peer| peer.name == name) => {
            let note = if run.audit == AuditStatus::LeakKept { "leak kept" } else { "" };
            ScoreCell::new(run, metric, &peers).with_note(note)
        }
        Some(score) if run.test_set.as_deref() != column.results.main_test_set() => {
            ScoreCell::unmarked(score).with_note("other rows")
        }
        Some(score) => ScoreCell::unmarked(score).with_note("not ranked"),
    }
}

/// A mean over fewer data sets than others have is not comparable with theirs, and says so.
fn rank_cell(benchmark: &Benchmark, name: &str) -> ScoreCell {
    let Some(MeanRank { mean, datasets }) = benchmark.mean_rank(name) else {
        return ScoreCell::default();
    };
    let cell = ScoreCell { mean: format!("{mean:.2}"), ..ScoreCell::default() };
    match benchmark.ranked_datasets() {
        all if all == datasets => cell,
        all => cell.with_note(format!("on {datasets} of {all}")),
    }
}

fn simulated_notice(columns: &[Column]) -> Option<String> {
    let simulated = columns.iter().filter(|column| column.results.data.simulated);
    let names = Vec::from_iter(simulated.map(|column| column.name.as_str()));
    (!names.is_empty()).then(|| {
        let names = names.join(", ");
        format!("The data is simulated for {names}. Those scores say nothing about real learners.")
    })
}

/// Each failed data set, then each problem of a run with all the data sets that it occurs on.
fn problems(summaries: &[(&Column, SummarySections)]) -> Vec<RunProblem> {
    let failed = summaries.iter().filter_map(|(Column { name, results, .. }, _)| {
        let (status, reason) = (RunStatus::Failed.name(), results.error.clone()?);
        Some(RunProblem { name: format!("Data set {name}"), status, reason })
    });
    let usable = || summaries.iter().filter(|(column, _)| column.results.error.is_none());
    let with_datasets = |problem: &RunProblem| {
        let affected = usable().filter(|(_, summary)| summary.problems.contains(problem));
        let names = Vec::from_iter(affected.map(|(column, _)| column.name.as_str()));
        RunProblem { name: format!("{} on {}", problem.name, names.join(", ")), ..problem.clone() }
    };
    let of_runs = distinct(usable().flat_map(|(_, summary)| &summary.problems));
    failed.chain(of_runs.into_iter().map(with_datasets)).collect()
}
