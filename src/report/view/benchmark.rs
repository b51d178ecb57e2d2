//! The tables of models by data sets, and the notes on them.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use super::appendix::{Appendix, COST_NOTE};
use super::cell::ScoreCell;
use super::format::with_separators;
use super::latex::{ColumnGroup, LatexRow, LatexTable, Table};
use super::paper::{self, Improvement};
use super::summary::{RunProblem, SummarySections};
use crate::eval::{Direction, Metric, nemenyi};
use crate::report::benchmark::{Benchmark, Column, MeanRank};
use crate::report::charts::{Chart, Gallery, critical_difference_chart};
use crate::report::cost::Measure;
use crate::report::folder::OutputFolder;
use crate::report::names::distinct;
use crate::report::protocol::Protocol;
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
    /// `tables` as one, split to fit a page.
    latex: Vec<LatexTable>,
    /// What their captions add.
    latex_notes: Vec<String>,
    /// The further tables for print, each with the stem of its file's name.
    #[serde(skip)]
    pub appendix: Vec<(String, Table)>,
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
        let results = Vec::from_iter(columns.iter().map(|column| &column.results));
        let costs = metrics::costs(&results).into_iter().map(Measure::Cost);
        let measures = Vec::from_iter(metrics.iter().copied().map(Measure::Score).chain(costs));
        let tables = Vec::from_iter(
            measures.iter().map(|&it| Matrix::new(benchmark, it, it == measures[0])),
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
        let latex_notes =
            Vec::from_iter(one_seed.map(str::to_owned).into_iter().chain(simulated.clone()));
        let datasets = columns.iter().map(|column| (&*column.name, &column.results)).collect();
        Self {
            appendix: Appendix {
                title: name,
                datasets,
                metrics,
                one_seed,
                simulated: simulated.as_deref(),
            }
            .tables(),
            title: name.clone(),
            datasets: summaries.iter().map(DatasetSummary::new).collect(),
            notes: notes.collect(),
            problems: problems(&summaries),
            warnings: data_warnings.chain(metrics::warnings(&results)).collect(),
            citations: results.iter().flat_map(|results| results.data.citations.clone()).collect(),
            latex: paper_table(benchmark, &measures, &tables).layout(benchmark.text_width()),
            latex_notes,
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

fn all_runs(benchmark: &Benchmark) -> impl Iterator<Item = &RunResult> {
    benchmark.columns.iter().flat_map(|column| &column.results.runs)
}

impl Matrix {
    /// A protocol's label is in the caption, a heading, a row's name or a cell: the first that it fits.
    fn new(benchmark: &Benchmark, measure: Measure, with_ranks: bool) -> Self {
        let shared = Protocol::shared(all_runs(benchmark));
        let row = |name: &str| {
            let of_row = Protocol::shared(all_runs(benchmark).filter(|run| run.name == name));
            let cells = benchmark.columns.iter().map(|column| {
                let Some(run) = column.run(name) else { return ScoreCell::default() };
                let mut cell = match measure {
                    Measure::Score(metric) => score_cell(column, run, metric),
                    Measure::Cost(kind) => ScoreCell::cost(run, kind),
                };
                let own = Protocol::of(run)
                    .without(&of_row)
                    .without(&Protocol::shared(&column.results.runs));
                let notes = Some(&cell.note)
                    .filter(|note| !note.is_empty())
                    .into_iter()
                    .chain(own.labels());
                cell.note = Vec::from_iter(notes.cloned()).join("; ");
                cell
            });
            let cells = cells.chain(with_ranks.then(|| rank_cell(benchmark, name))).collect();
            MatrixRow { name: of_row.without(&shared).append_to(name), cells }
        };
        let names = benchmark.columns.iter().map(|Column { name, results, .. }| {
            Protocol::shared(&results.runs).without(&shared).append_to(name)
        });
        let (caption, description, is_loss) = match measure {
            Measure::Score(metric) => (
                format!("{} on the test set", metric.heading()),
                metric.descriptor().description,
                metric.descriptor().direction == Direction::LowerIsBetter,
            ),
            Measure::Cost(kind) => (kind.heading().into(), COST_NOTE, true),
        };
        Self {
            caption: shared.append_to(&caption),
            description,
            is_loss,
            headings: names.chain(with_ranks.then(|| "Mean rank".into())).collect(),
            rows: benchmark.run_names().into_iter().map(row).collect(),
        }
    }
}

/// The `matrices` of the `measures` as one table, with the measures under each data set.
fn paper_table(benchmark: &Benchmark, measures: &[Measure], matrices: &[Matrix]) -> Table {
    let (datasets, first) = (benchmark.columns.len(), &matrices[0]);
    let row = |(index, MatrixRow { name, cells }): (usize, &MatrixRow)| {
        let under = |dataset| matrices.iter().map(move |matrix| &matrix.rows[index].cells[dataset]);
        let scores = (0..datasets).flat_map(|dataset: usize| under(dataset));
        LatexRow::new(name, scores.chain(&cells[datasets..]).cloned())
    };
    let mut rows = Vec::from_iter(first.rows.iter().enumerate().map(row));
    // A paper has no use for a row without any score.
    rows.retain(|row| row.cells.iter().any(|cell| !cell.mean.is_empty()));
    let headings = || measures.iter().map(|measure| measure.heading());
    let groups = first.headings[..datasets].iter().map(|name| ColumnGroup::new(name, headings()));
    let improvements = benchmark.columns.iter().flat_map(|column| {
        measures.iter().map(|it| {
            it.metric().and_then(|metric| Improvement::of(&column.ranked_runs(metric), metric))
        })
    });
    let caption = Protocol::shared(all_runs(benchmark)).append_to("Test scores");
    paper::table(
        (benchmark.name.clone(), caption),
        benchmark.columns.iter().find_map(|column| column.results.baseline.as_deref()),
        groups.chain([ColumnGroup::new("", &first.headings[datasets..])]).collect(),
        rows,
        &Vec::from_iter(improvements),
    )
}

/// Writes the diagram, if two runs or more are ranked on all of two data sets or more.
pub fn critical_difference(benchmark: &Benchmark, out: &OutputFolder) -> Result<Option<Chart>> {
    let (ranking, datasets) = (benchmark.complete_ranking(), benchmark.ranked_datasets());
    if ranking.len() < 2 || datasets < 2 {
        return Ok(None);
    }
    let mut notes = vec![format!("{} on {datasets} data sets", benchmark.metrics()[0].heading())];
    notes.extend(simulated_notice(&benchmark.columns).map(|_| "simulated data".into()));
    notes.extend_from_slice(Protocol::shared(all_runs(benchmark)).labels());
    let canvas =
        critical_difference_chart(&ranking, nemenyi::critical_difference(ranking.len(), datasets));
    let title = "A bar joins the runs that Nemenyi's test does not tell apart at 5%";
    Gallery::new(out, &notes).add("critical-difference", title, canvas).map(Some)
}

/// A leaking run's score is left out, and one that is not ranked says why.
fn score_cell(column: &Column, run: &RunResult, metric: Metric) -> ScoreCell {
    let (empty, peers) = (ScoreCell::default(), column.ranked_runs(metric));
    match run.test_score(metric) {
        _ if run.status != RunStatus::Ok => empty.with_note(run.status.name()),
        _ if run.audit == AuditStatus::Leaks => empty.with_note(run.audit.name()),
        None => empty,
        Some(_) if peers.iter().any(|peer| peer.name == run.name) => {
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
