//! A query's result: a folder with its rows, and with what leads from them back to the user's files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::cell::Cell;
use super::parquet_reader;
use super::row::{ColumnSpec, QueriedRow, RowVisitor, Selection, SourceRow, Unit};
use crate::json;

pub const ROWS: &str = "rows.parquet";
pub const SOURCE_MAP: &str = "source_map.json";

/// The column with a source row's number, from 0 over all the files.
pub const ROW_COLUMN: &str = "_row";
/// The column with the name of a source row's file, without its extension.
pub const FILE_COLUMN: &str = "_file";
/// The column with the name of the folder that holds that file. Only a query that names it has it.
pub const FOLDER_COLUMN: &str = "_folder";
/// The column in which a query can give warnings, one on each line.
pub const WARNING_COLUMN: &str = "_warning";
/// The same for notes on how sound data was read.
pub const NOTE_COLUMN: &str = "_note";

#[derive(Default, Serialize, Deserialize)]
pub struct SourceMap {
    /// In the order of their rows.
    spans: Vec<Span>,
    /// For a name that a file's header repeats, in lower case, the names that the repeats were given.
    pub repeats: BTreeMap<String, Vec<String>>,
}

/// Source rows that are on consecutive lines of one file.
#[derive(Serialize, Deserialize)]
struct Span {
    first_row: u64,
    rows: u64,
    file: PathBuf,
    unit: Unit,
    first_line: u64,
}

impl SourceMap {
    /// Records that the source row with this `number` is `row`, of the file called `file`.
    pub fn push(&mut self, number: u64, file: &Path, row: &SourceRow) {
        match self.spans.last_mut() {
            Some(last)
                if last.first_line + last.rows == row.number
                    && last.file.as_os_str() == file.as_os_str() =>
            {
                last.rows += 1;
            }
            _ => self.spans.push(Span {
                first_row: number,
                rows: 1,
                file: file.to_owned(),
                unit: row.unit,
                first_line: row.number,
            }),
        }
    }

    fn find(&self, number: u64) -> Option<(&Path, Unit, u64)> {
        let index = self.spans.partition_point(|span| span.first_row + span.rows <= number);
        let span = self.spans.get(index)?;
        Some((&span.file, span.unit, span.first_line + number.checked_sub(span.first_row)?))
    }
}

/// Reads the result's rows as if they were on their source rows' lines. A column that the source
/// repeats is read together with its repeats.
pub(super) fn read(folder: &Path, specs: &[ColumnSpec], visit: RowVisitor) -> Result<()> {
    let map: SourceMap = json::read(&folder.join(SOURCE_MAP))?;
    let (mut wanted, mut repeated) = (specs.to_vec(), Vec::new());
    wanted.push(ColumnSpec::optional(ROW_COLUMN));
    for (column, spec) in specs.iter().enumerate() {
        if let Some(names) = map.repeats.get(&spec.names[0].to_lowercase()) {
            repeated.push((column, wanted.len()..wanted.len() + names.len()));
            wanted.extend(names.iter().map(|name| ColumnSpec::optional(name)));
        }
    }

    parquet_reader::read(&folder.join(ROWS), Selection::Named(&wanted), &mut |row| {
        let source_row = row.cell(specs.len()).integer().ok().and_then(|row| row.try_into().ok());
        let source = source_row.and_then(|number: u32| map.find(number.into()));
        let (path, unit, number) =
            source.unwrap_or((Path::new("data.query"), row.unit, row.number));
        let row =
            SourceRow { path, unit, number, queried: Some(QueriedRow { source_row }), ..*row };
        if repeated.is_empty() {
            return visit(&row);
        }
        let mut cells = row.cells.to_vec();
        for (column, repeats) in &repeated {
            cells[*column] = combine(row.cell(*column), &row.cells[repeats.clone()]);
        }
        visit(&row.with_cells(&cells))
    })
}

/// The different values of the cells: one as it is, and several as a list.
fn combine<'a>(first: &Cell<'a>, repeats: &[Cell<'a>]) -> Cell<'a> {
    let mut values = Vec::new();
    for cell in [first].into_iter().chain(repeats).filter(|cell| !cell.is_missing()) {
        if !values.contains(cell) {
            values.push(cell.clone());
        }
    }
    if values.len() > 1 { Cell::List(values) } else { values.pop().unwrap_or(Cell::Empty) }
}
