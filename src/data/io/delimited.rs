//! Reads CSV, TSV and other delimited text.

use std::io::Read;
use std::path::Path;

use anyhow::Result;
use csv::{ByteRecord, Position};

use super::cell::Cell;
use super::dialect::{MAX_HEADER_DEPTH, SEPARATORS, column_names, dialect, used_width};
use super::row::{ColumnSpec, RowVisitor, Selection, SourceColumn, SourceRow, Typing, Unit};
use super::text::{open_text, read_error};
use crate::error::{bad_input, require};

pub fn read(path: &Path, selection: Selection, visit: RowVisitor) -> Result<()> {
    let (mut start, mut rest) = (Vec::new(), open_text(path)?);
    rest.by_ref().take(1 << 20).read_to_end(&mut start).map_err(read_error(path))?;
    let (separator, skipped) = match selection {
        Selection::Named(specs) => find_header(&start, specs),
        Selection::All(finder) => finder.find(&start),
    };
    let text = start.as_slice().chain(rest).chain(&b"\n"[..]);
    let mut reader = dialect(separator).quoting(uses_quotes(&start, separator)).from_reader(text);
    let mut record = ByteRecord::new();
    for _ in 0..=skipped {
        reader.read_byte_record(&mut record).map_err(read_error(path))?;
    }
    let header = column_names(&record);
    let columns = selection.locate(path, &header, Typing::Untyped).map_err(|error| {
        let has_numbers = header.iter().any(|name| name.parse::<f64>().is_ok());
        let advice =
            "The first line looks like data, and a header that names the columns is needed";
        if has_numbers { bad_input!("{error}\n{advice}") } else { error }
    })?;
    let width = used_width(&record);

    while reader.read_byte_record(&mut record).map_err(read_error(path))? {
        let number = first_line(&record, reader.position());
        if used_width(&record) == 0 {
            continue;
        }
        require!(
            !has_unclosed_quote(&record, separator, width),
            "{}, line {number}: an unclosed quotation mark makes a cell span the next rows",
            path.display(),
        );
        require!(
            record.len() >= width && used_width(&record) <= header.len(),
            "{}, line {number}: found {} cells where the header has {width}",
            path.display(),
            record.len(),
        );
        let field = |at| record.get(at).map_or(Cell::Empty, Cell::decode);
        let cell = |column: &SourceColumn| column.index.map_or(Cell::NoColumn, field);
        let cells = &Vec::from_iter(columns.iter().map(cell));
        visit(&SourceRow {
            path,
            unit: Unit::Line,
            number,
            columns: &columns,
            cells,
            queried: None,
        })?;
    }
    Ok(())
}

/// The line on which a record starts. Its own position is before any blank lines above it.
fn first_line(record: &ByteRecord, end: &Position) -> u64 {
    let earliest = record.position().map_or(0, Position::line);
    if end.line() == earliest + 1 {
        return earliest;
    }
    let breaks = record.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
    earliest.max(end.line().saturating_sub(breaks + 1))
}

/// Whether a cell holds mostly what looks like more rows, as it does after a stray quotation mark.
fn has_unclosed_quote(record: &ByteRecord, separator: u8, width: usize) -> bool {
    let is_row =
        |line: &&[u8]| line.iter().filter(|&&byte| byte == separator).count() + 1 >= width.max(2);
    let has_rows = |cell: &[u8]| {
        let lines = cell.split(|&byte| byte == b'\n').skip(1).filter(|line| !line.is_empty());
        2 * lines.clone().filter(is_row).count() >= lines.count().max(1)
    };
    record.as_slice().contains(&b'\n') && record.iter().any(has_rows)
}

/// Many programs write TSV without quoting, so that a quotation mark is ordinary text.
fn uses_quotes(start: &[u8], separator: u8) -> bool {
    let mut width = 0;
    separator != b'\t'
        || dialect(separator).from_reader(start).into_byte_records().flatten().all(|record| {
            width = width.max(record.len());
            !has_unclosed_quote(&record, separator, width)
        })
}

/// The separator, and the number of records above the header, that match the most columns.
fn find_header(start: &[u8], specs: &[ColumnSpec]) -> (u8, usize) {
    let mut best = ((0, 0), (b',', 0));
    for separator in SEPARATORS {
        let records = dialect(separator).from_reader(start).into_byte_records().flatten();
        for (skipped, record) in records.take(MAX_HEADER_DEPTH).enumerate() {
            let header = column_names(&record);
            let found = specs.iter().filter(|column| !column.matches(&header).is_empty()).count();
            // If no column matches, the separator that best splits line 1 gives the clearest error.
            let score = (found, if skipped == 0 { header.len() } else { 0 });
            if score > best.0 {
                best = (score, (separator, skipped));
            }
        }
    }
    best.1
}
