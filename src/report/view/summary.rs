//! The parts of a report that need only `results.json`.

use std::collections::BTreeSet;

use serde::Serialize;

use super::appendix::Appendix;
use super::cell::ScoreCell;
use super::finding::FEW_LEARNERS;
use super::format::{key_value_list, with_separators};
use super::latex::{ColumnGroup, LatexRow, LatexTable, Table};
use super::paper;
use super::scores::{self, ScoreRow, ScoreTable};
use crate::eval::Metric;
use crate::plural::{count, counted};
use crate::report::metrics;
use crate::report::results::{AuditStatus, Citation, Results, RunResult, RunStatus};

pub const SIMULATED_NOTICE: &str =
    "The data is simulated. These scores say nothing about real learners.";

const MULTI_STEP_NOTE: &str = "Multi-step: the model sees only the observed share of each held-out \
                               history, and predicts every later question from that alone";

const ROTATION_NOTE: &str =
    "Rotating folds: every learner is tested once, and a score is over the rows of all folds";

/// The score tables and the notes on them, shown in every output format.
#[derive(Serialize)]
pub struct SummarySections {
    pub title: String,
    pub version: String,
    /// A notice, if the data is simulated.
    pub simulated: Option<&'static str>,
    pub data: String,
    pub warnings: Vec<String>,
    citations: BTreeSet<Citation>,
    pub tables: Vec<ScoreTable>,
    /// The heading and description of each metric in `tables`.
    glossary: Vec<[&'static str; 2]>,
    /// Runs that failed, were skipped or leak, and trials that failed.
    pub problems: Vec<RunProblem>,
    /// How the data was read, selected hyperparameters, and how language models' replies were parsed.
    pub notes: Vec<String>,
    /// A notice, if any compared run has only one seed.
    pub one_seed: Option<String>,
    /// `tables`, split to fit a page.
    latex: Vec<LatexTable>,
    /// What their captions add.
    latex_notes: Vec<String>,
    /// The further tables for print, each with the stem of its file's name.
    #[serde(skip)]
    pub appendix: Vec<(String, Table)>,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct RunProblem {
    pub name: String,
    pub status: &'static str,
    pub reason: String,
}

impl SummarySections {
    pub fn new(results: &Results) -> Self {
        let Results { data, runs, .. } = results;
        let [rows, learners] = [data.rows, data.learners]
            .map(|counts| [counts.train, counts.val, counts.test].map(with_separators));
        let compared = runs.iter().filter(|run| !run.comparisons.versus_best.is_empty());
        let has_one_seed = |run: &&RunResult| {
            run.replies.is_some()
                || run.test_score(Metric::Accuracy).is_some_and(|score| score.values.len() == 1)
        };
        let (single, several): (Vec<_>, Vec<_>) = compared.partition(has_one_seed);
        let subject = if several.is_empty() {
            "Each run had".into()
        } else {
            format!("{} of the runs had", single.len())
        };
        let tables = scores::score_tables(results);
        let is_shown =
            |[heading, _]: &[&str; 2]| tables.iter().any(|table| table.headings.contains(heading));
        let glossary =
            Metric::ALL.map(|metric| [metric.heading(), metric.descriptor().description]);
        let sizes = match data.rows.train {
            // A saved model may not say what it was trained on.
            0 => format!(
                "{} validation and {} test answers, from {} and {} learners.",
                rows[1], rows[2], learners[1], learners[2],
            ),
            _ if runs.iter().all(RunResult::rotates) => format!(
                "{} answers from {} learners, each tested once. The first fold trains on {} and validates on {}.",
                rows[2], learners[2], rows[0], rows[1],
            ),
            _ if learners == ["1"; 3] => format!(
                "{} training, {} validation and {} test answers, from 1 learner.",
                rows[0], rows[1], rows[2],
            ),
            _ => format!(
                "{} training, {} validation and {} test answers, from {}, {} and {} learners.",
                rows[0], rows[1], rows[2], learners[0], learners[1], learners[2],
            ),
        };
        let (title, simulated) = (results.title(), data.simulated.then_some(SIMULATED_NOTICE));
        let one_seed = (!single.is_empty()).then(|| {
            format!("{subject} one seed only, so comparisons ignore the variance between seeds.")
        });
        let latex_notes =
            Vec::from_iter(one_seed.iter().cloned().chain(simulated.map(str::to_owned)));
        let appendix = Appendix {
            title: &title,
            datasets: vec![("", results)],
            metrics: metrics::for_tables(results),
            one_seed: one_seed.as_deref(),
            simulated,
        };
        Self {
            appendix: appendix.tables(),
            citations: data.citations.clone(),
            latex: (1..)
                .zip(&tables)
                .flat_map(|(number, table)| {
                    paper_table(table, number, results).layout(results.report.text_width)
                })
                .collect(),
            latex_notes,
            title,
            version: results.version.clone(),
            simulated,
            data: if results.error.is_some() { "No run could start.".into() } else { sizes },
            warnings: data.all_warnings().chain(metrics::warnings(&[results])).collect(),
            glossary: glossary.into_iter().filter(is_shown).collect(),
            tables,
            problems: runs.iter().flat_map(problems).collect(),
            notes: data
                .all_notes()
                .chain(few_learners_note(results))
                .chain(runs.iter().any(RunResult::rotates).then(|| ROTATION_NOTE.into()))
                .chain(
                    runs.iter().any(|run| run.observed.is_some()).then(|| MULTI_STEP_NOTE.into()),
                )
                .chain(runs.iter().filter_map(selection_note))
                .chain(runs.iter().filter_map(reply_note))
                .collect(),
            one_seed,
        }
    }
}

/// The audit has a column only if some run did not pass it.
fn paper_table(table: &ScoreTable, number: usize, results: &Results) -> Table {
    let shows_audit = table.rows.iter().any(|row| row.audit != AuditStatus::Passed.name());
    let row = |row: &ScoreRow| {
        let audit = shows_audit.then(|| ScoreCell::default().with_note(row.audit_label));
        LatexRow::new(&row.name, row.cells.iter().cloned().chain(audit))
    };
    let headings = table.headings.iter().copied().chain(shows_audit.then_some("Audit"));
    let title = results.title();
    paper::table(
        (
            if number > 1 { format!("{title} {number}") } else { title.clone() },
            results.caption(&table.caption),
        ),
        results.baseline.as_deref(),
        vec![ColumnGroup::new("", headings)],
        table.rows.iter().map(row).collect(),
        &table.improvements,
    )
}

fn few_learners_note(Results { data, runs, .. }: &Results) -> Option<String> {
    let note = match data.learners.test {
        1 => "With one test learner there are no confidence intervals and no significance tests"
            .into(),
        count @ 2..FEW_LEARNERS => {
            format!("With only {count} test learners, the confidence intervals are unreliable")
        }
        _ => return None,
    };
    let is_by_time = |run: &RunResult| {
        run.config.get("data.split").is_some_and(|it| it == "time" || it == "date")
    };
    let can_rotate = !runs.iter().any(|run| run.rotates() || is_by_time(run));
    Some(match data.totals.map(|totals| totals.learners).filter(|_| can_rotate) {
        Some(all @ 5..) => format!("{note}; data.rotate = true tests all {all}"),
        Some(all) => format!("{note}; data.rotate = true with data.folds = {all} tests them all"),
        None => note,
    })
}

fn selection_note(run: &RunResult) -> Option<String> {
    let pruned = run.trials.iter().filter(|trial| trial.status == RunStatus::Pruned).count();
    let pruned = if pruned > 0 { format!(", {pruned} of them pruned") } else { String::new() };
    let edges = match &run.on_edge[..] {
        [] => String::new(),
        keys => format!("; on the edge of the search space: {}", keys.join(", ")),
    };
    let (name, values, trials) =
        (&run.name, key_value_list(&run.selected), count(run.trials.len(), "trial"));
    (!values.is_empty())
        .then(|| format!("{name}: selected on validation: {values} ({trials}{pruned}){edges}"))
}

fn problems(run: &RunResult) -> Vec<RunProblem> {
    let status = if run.audit == AuditStatus::Leaks { run.audit.name() } else { run.status.name() };
    let run_problem =
        run.reason.clone().map(|reason| RunProblem { name: run.name.clone(), status, reason });
    let failed = run
        .trials
        .iter()
        .filter(|trial| trial.status == RunStatus::Failed && trial.reason != run.reason);
    let trials = failed.filter_map(|trial| {
        let name = format!("{} with {}", run.name, key_value_list(&trial.params));
        Some(RunProblem { name, status: trial.status.name(), reason: trial.reason.clone()? })
    });
    run_problem.into_iter().chain(trials).collect()
}

fn reply_note(run: &RunResult) -> Option<String> {
    let counts = run.replies.as_ref()?;
    Some(format!(
        "{}: {} gave probabilities and {} only an answer; {} refused, {} empty, \
         {} truncated and {} unparsed replies count as a uniform guess. They used {} input and \
         {} output tokens of {}{}",
        run.name,
        counted(counts.from_logprobs, "{} [reply|replies]"),
        counts.from_text,
        counts.refused,
        counts.empty,
        counts.cut_off,
        counts.unparsed,
        with_separators(counts.input_tokens),
        with_separators(counts.output_tokens),
        if counts.models.is_empty() {
            "an unnamed model".into()
        } else {
            Vec::from_iter(counts.models.clone()).join(", ")
        },
        String::from_iter(counts.adjustments.iter().map(|change| format!("; {change}"))),
    ))
}
