//! The results as text.

use comfy_table::{CellAlignment, presets};

use super::results::Results;
use super::view::{Cell, Table, View};

pub fn terminal_summary(results: &Results) -> String {
    let view = View::new(results);
    let mut lines = vec![format!("{}: {}", view.title, view.data)];
    lines.extend(view.simulated.map(str::to_owned));
    for table in &view.tables {
        lines.push(format!("\n{}\n{}", table.caption, grid(table)));
    }
    let has_rivals = view.tables.iter().any(|table| table.rows.len() > 1);
    let key = has_rivals.then(|| "* the best, ~ not distinguishable from it".to_owned());
    let notes = key.into_iter().chain(view.one_seed).chain(view.notes);
    let problems = view
        .problems
        .iter()
        .map(|remark| format!("{} {}: {}", remark.name, remark.status, remark.reason));
    let warnings = view.warnings.iter().map(|warning| format!("warning: {warning}"));
    let remarks: Vec<String> = notes.chain(problems).chain(warnings).collect();
    if !remarks.is_empty() {
        lines.push(format!("\n{}", remarks.join("\n")));
    }
    lines.join("\n")
}

fn grid(table: &Table) -> String {
    let mut grid = comfy_table::Table::new();
    grid.load_style(presets::NOTHING);
    grid.set_header([&["Run", "Rank"][..], &table.headings, &["Audit"]].concat());
    for row in &table.rows {
        let text = |Cell { mean, std, best, tied, .. }: &Cell| {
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
        let cells = row.cells.iter().map(text).chain([row.audit.to_owned()]);
        grid.add_row([row.name.clone(), row.rank.clone()].into_iter().chain(cells));
    }
    for column in grid.column_iter_mut() {
        column.set_padding((0, 2));
    }
    if let Some(rank) = grid.column_mut(1) {
        rank.set_cell_alignment(CellAlignment::Right);
    }
    grid.trim_fmt()
}

/// A plain table, aligned to the right from the column `first_number` on.
pub fn text_table(
    headings: &[&str],
    first_number: usize,
    rows: impl Iterator<Item = Vec<String>>,
) -> String {
    let mut grid = comfy_table::Table::new();
    grid.load_style(presets::NOTHING).set_header(headings).add_rows(rows);
    for (index, column) in grid.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if index >= first_number {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    grid.trim_fmt()
}
