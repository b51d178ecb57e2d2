//! The results as text for the terminal.

use comfy_table::{CellAlignment, presets};

use super::results::Results;
use super::view::{ScoreCell, ScoreTable, SummarySections};

pub fn terminal_summary(results: &Results) -> String {
    let summary = SummarySections::new(results);
    let mut lines = vec![format!("{}: {}", summary.title, summary.data)];
    lines.extend(summary.simulated.map(str::to_owned));
    for table in &summary.tables {
        lines.push(format!("\n{}\n{}", table.caption, format_scores(table)));
    }
    let has_several_runs = summary.tables.iter().any(|table| table.rows.len() > 1);
    let legend =
        has_several_runs.then(|| "* best, ~ not significantly different from the best".to_owned());
    let notes = legend.into_iter().chain(summary.one_seed).chain(summary.notes);
    let problems = summary
        .problems
        .iter()
        .map(|problem| format!("{} {}: {}", problem.name, problem.status, problem.reason));
    let warnings = summary.warnings.iter().map(|warning| format!("warning: {warning}"));
    let footnotes: Vec<String> = notes.chain(problems).chain(warnings).collect();
    if !footnotes.is_empty() {
        lines.push(format!("\n{}", footnotes.join("\n")));
    }
    lines.join("\n")
}

fn format_scores(table: &ScoreTable) -> String {
    let mut output = comfy_table::Table::new();
    output.load_style(presets::NOTHING);
    output.set_header([&["Run", "Rank"][..], &table.headings, &["Audit"]].concat());
    for row in &table.rows {
        let text = |ScoreCell { mean, std, best, tied, .. }: &ScoreCell| {
            let mark = if *best && table.rows.len() > 1 {
                "*"
            } else if *tied {
                "~"
            } else {
                ""
            };
            match (mean.as_str(), std.as_str()) {
                ("", _) => "-".to_owned(),
                (mean, "") => format!("{mean}{mark}"),
                (mean, std) => format!("{mean}{mark} ±{}", std.trim_start_matches('0')),
            }
        };
        let cells = row.cells.iter().map(text).chain([row.audit_label.to_owned()]);
        output.add_row([row.name.clone(), row.rank.clone()].into_iter().chain(cells));
    }
    for column in output.column_iter_mut() {
        column.set_padding((0, 2));
    }
    if let Some(rank) = output.column_mut(1) {
        rank.set_cell_alignment(CellAlignment::Right);
    }
    output.trim_fmt()
}

/// Formats a table, right-aligning the columns from index `first_numeric` on.
pub fn text_table(
    headings: &[&str],
    first_numeric: usize,
    rows: impl Iterator<Item = Vec<String>>,
) -> String {
    let mut output = comfy_table::Table::new();
    output.load_style(presets::NOTHING).set_header(headings).add_rows(rows);
    for (index, column) in output.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if index >= first_numeric {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    output.trim_fmt()
}
