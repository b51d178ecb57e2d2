//! Rows that hold a learner's whole history, as parallel lists.

use anyhow::Result;

use crate::data::io::{Cell, SourceRow};

/// Calls `visit` with the row or, if its `concept` and its `outcome` are lists, with one row for
/// each entry. Every other list then gives one entry to each, and a single value is repeated.
pub fn for_each_answer(
    row: &SourceRow,
    [concept, outcome]: [usize; 2],
    mut visit: impl FnMut(&SourceRow) -> Result<()>,
) -> Result<()> {
    let (Cell::List(outcomes), Cell::List(_)) = (row.cell(outcome), row.cell(concept)) else {
        return visit(row);
    };
    for step in 0..outcomes.len() {
        let entry = |column| match row.cell(column) {
            Cell::List(entries) if entries.len() == outcomes.len() => Ok(entries[step].clone()),
            Cell::List(entries) => {
                let (found, name) = (entries.len(), &row.columns[outcome].name);
                let problem = format!("found {found} values where `{name}` has {}", outcomes.len());
                Err(row.error(column, &problem))
            }
            single => Ok(single.clone()),
        };
        let cells: Vec<Cell> = (0..row.cells.len()).map(entry).collect::<Result<_>>()?;
        visit(&row.with_cells(&cells))?;
    }
    Ok(())
}
