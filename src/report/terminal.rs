//! The results as text for the terminal.

use std::path::Path;

use comfy_table::{CellAlignment, presets};

use super::benchmark::Benchmark;
use super::cost::Measure;
use super::results::Results;
use super::view::{
    BenchmarkSections, Finding, Matrix, RunProblem, ScoreCell, ScoreTable, SummarySections,
};
use crate::eval::Metric;
use crate::messages::abridge;

const LEGEND: &str = "* best, ~ not significantly different from the best";
/// A table of models by data sets continues below where it would be wider than this.
const MAX_WIDTH: usize = 120;

/// `out` is the results folder. The finding comes last, where a terminal leaves it in view.
pub fn terminal_summary(results: &Results, out: &Path) -> String {
    let summary = SummarySections::new(results);
    let mut lines = vec![format!("{}: {}", summary.title, summary.data)];
    lines.extend(summary.simulated.map(str::to_owned));
    for table in &summary.tables {
        lines.push(format!("\n{}\n{}", table.caption, format_scores(table)));
    }
    let has_several_runs = summary.tables.iter().any(|table| table.rows.len() > 1);
    let legend =
        has_several_runs.then(|| match results.report.metrics.iter().find_map(Measure::metric) {
            None | Some(Metric::Auc) => LEGEND.to_owned(),
            Some(_) => format!("{LEGEND}. Rank is by AUC."),
        });
    let notes = legend.into_iter().chain(summary.one_seed).chain(summary.notes);
    lines.extend(footnotes(notes, &summary.problems, &summary.warnings));
    lines.extend(Finding::new(results, out).map(format_finding));
    lines.join("\n")
}

pub fn benchmark_summary(benchmark: &Benchmark) -> String {
    let summary = BenchmarkSections::new(benchmark);
    let mut lines = vec![summary.title];
    lines.extend(
        summary.datasets.iter().map(|dataset| format!("  {}: {}", dataset.name, dataset.data)),
    );
    lines.extend(summary.simulated);
    for table in &summary.tables {
        let direction = if table.is_loss { " (lower is better)" } else { "" };
        lines.push(format!("\n{}{direction}\n{}", table.caption, format_matrix(table)));
    }
    let notes = [format!("{LEGEND}. {}", summary.ranking)];
    let notes = notes.into_iter().chain(summary.one_seed.map(str::to_owned)).chain(summary.notes);
    lines.extend(footnotes(notes, &summary.problems, &summary.warnings));
    lines.extend(Finding::of_benchmark(benchmark).map(format_finding));
    lines.join("\n")
}

fn format_finding(Finding { text, next }: Finding) -> String {
    let next = next.map(|step| format!("\n{}:\n\n  {}", step.purpose, step.command));
    format!("\n{text}{}", next.unwrap_or_default())
}

fn footnotes(
    notes: impl Iterator<Item = String>,
    problems: &[RunProblem],
    warnings: &[String],
) -> Option<String> {
    let problems = problems
        .iter()
        .map(|RunProblem { name, status, reason }| format!("{name} {status}: {}", abridge(reason)));
    let warnings = warnings.iter().map(|warning| format!("warning: {warning}"));
    let lines = Vec::from_iter(notes.chain(problems).chain(warnings));
    (!lines.is_empty()).then(|| format!("\n{}", lines.join("\n")))
}

/// `has_rivals` says whether the best score is worth marking.
fn format_cell(cell: &ScoreCell, has_rivals: bool) -> String {
    let mut text = cell.mean.clone();
    if cell.best && has_rivals {
        text.push('*');
    } else if cell.tied {
        text.push('~');
    }
    if !cell.std.is_empty() {
        text += &format!(" ±{}", cell.std.trim_start_matches('0'));
    }
    match (text.as_str(), cell.note.as_str()) {
        ("", "") => "-".into(),
        ("", only) | (only, "") => only.into(),
        (text, note) => format!("{text} ({note})"),
    }
}

fn format_scores(table: &ScoreTable) -> String {
    let rows = table.rows.iter().map(|row| {
        let cells = row.cells.iter().map(|cell| format_cell(cell, table.rows.len() > 1));
        let (start, audit) = ([row.name.clone(), row.rank.clone()], row.audit_label.to_owned());
        start.into_iter().chain(cells).chain([audit]).collect()
    });
    let mut output =
        plain_table(&[&["Run", "Rank"][..], &table.headings, &["Audit"]].concat(), rows);
    if let Some(rank) = output.column_mut(1) {
        rank.set_cell_alignment(CellAlignment::Right);
    }
    output.trim_fmt()
}

fn format_matrix(Matrix { headings, rows, .. }: &Matrix) -> String {
    let block = |start: usize, end: usize| {
        let headings = ["Run"].into_iter().chain(headings[start..end].iter().map(String::as_str));
        let records = rows.iter().map(|row| {
            let cells = row.cells[start..end].iter().map(|cell| format_cell(cell, rows.len() > 1));
            [row.name.clone()].into_iter().chain(cells).collect()
        });
        plain_table(&Vec::from_iter(headings), records)
    };
    let (mut blocks, mut start) = (Vec::new(), 0);
    while start < headings.len() {
        let fits = |&end: &usize| {
            let widths = block(start, end).column_max_content_widths().into_iter();
            widths.map(|width| usize::from(width) + 2).sum::<usize>() <= MAX_WIDTH
        };
        let end = (start + 1..=headings.len()).take_while(fits).last().unwrap_or(start + 1);
        blocks.push(block(start, end).trim_fmt());
        start = end;
    }
    blocks.join("\n\n")
}

fn plain_table(headings: &[&str], rows: impl Iterator<Item = Vec<String>>) -> comfy_table::Table {
    let mut table = comfy_table::Table::new();
    table.load_style(presets::NOTHING).set_header(headings).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table
}

/// Formats a table, right-aligning the columns from index `first_numeric` on.
pub fn text_table(
    headings: &[&str],
    first_numeric: usize,
    rows: impl Iterator<Item = Vec<String>>,
) -> String {
    let mut output = plain_table(headings, rows);
    for column in output.column_iter_mut().skip(first_numeric) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    output.trim_fmt()
}
