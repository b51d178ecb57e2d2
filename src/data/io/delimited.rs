//! Reads CSV, TSV and other delimited text.

use std::io::Read;
use std::path::Path;

use anyhow::Result;
use csv::{ByteRecord, Position, ReaderBuilder};

use super::cell::Cell;
use super::row::{ColumnSpec, RowVisitor, SourceRow, locate};
use super::text::{open_text, read_error};
use crate::error::{bad_input, require};

const SEPARATORS: [u8; 4] = *b",\t;|";
/// How many records are searched for the header, which may follow titles and notes.
const MAX_HEADER_DEPTH: usize = 20;

pub fn read(path: &Path, specs: &[ColumnSpec], visit: RowVisitor) -> Result<()> {
    let mut start = Vec::new();
    open_text(path)?.take(1 << 20).read_to_end(&mut start).map_err(read_error(path))?;
    let (separator, skipped) = find_header(&start, specs);
    let text = open_text(path)?.chain(&b"\n"[..]);
    let mut reader = dialect(separator).quoting(uses_quotes(&start, separator)).from_reader(text);
    let mut record = ByteRecord::new();
    for _ in 0..=skipped {
        reader.read_byte_record(&mut record).map_err(read_error(path))?;
    }
    let header = column_names(&record);
    let columns = locate(path, &header, specs).map_err(|error| {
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
        let cell =
            |column: &Option<usize>| column.map_or(Cell::NoColumn, |at| Cell::decode(&record[at]));
        let cells: Vec<Cell> = columns.iter().map(cell).collect();
        visit(&SourceRow { path, unit: "line", number, specs, cells: &cells })?;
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

fn dialect(separator: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    builder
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

fn column_names(record: &ByteRecord) -> Vec<String> {
    record.iter().map(|field| Cell::decode(field).name().unwrap_or_default().into_owned()).collect()
}

/// The number of cells up to the last that is not blank.
fn used_width(record: &ByteRecord) -> usize {
    record.iter().rposition(|field| !field.trim_ascii().is_empty()).map_or(0, |last| last + 1)
}
