//! Reads CSV, TSV and other delimited text.

use std::io::Read;
use std::path::Path;

use anyhow::Result;
use csv::{ByteRecord, Reader, ReaderBuilder};

use super::cell::Cell;
use super::row::{ColumnSpec, RowVisitor, SourceRow, locate};
use super::text::{open_text, read_error};
use crate::error::require;

const SEPARATORS: [u8; 4] = *b",\t;|";
/// How many records are searched for the header, which may follow titles and notes.
const MAX_HEADER_DEPTH: usize = 20;

pub fn read(path: &Path, specs: &[ColumnSpec], visit: RowVisitor) -> Result<()> {
    let (separator, skipped) = find_header(path, specs)?;
    let mut reader = reader(open_text(path)?, separator);
    let mut record = ByteRecord::new();
    for _ in 0..=skipped {
        reader.read_byte_record(&mut record).map_err(read_error(path))?;
    }
    let header = column_names(&record);
    let columns = locate(path, &header, specs)?;
    let width = used_width(&record);

    while reader.read_byte_record(&mut record).map_err(read_error(path))? {
        let number = record.position().map_or(0, csv::Position::line);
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

/// Whether a cell holds what looks like more rows, as it does after a stray quotation mark.
fn has_unclosed_quote(record: &ByteRecord, separator: u8, width: usize) -> bool {
    let is_row =
        |line: &[u8]| line.iter().filter(|&&byte| byte == separator).count() + 1 >= width.max(2);
    let has_rows = |cell: &[u8]| cell.split(|&byte| byte == b'\n').skip(1).any(is_row);
    record.as_slice().contains(&b'\n') && record.iter().any(has_rows)
}

fn reader<R: Read>(source: R, separator: u8) -> Reader<R> {
    ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(source)
}

/// The separator, and the number of records above the header, that match the most columns.
fn find_header(path: &Path, specs: &[ColumnSpec]) -> Result<(u8, usize)> {
    let mut start = Vec::new();
    open_text(path)?.take(1 << 20).read_to_end(&mut start).map_err(read_error(path))?;
    let mut best = ((0, 0), (b',', 0));
    for separator in SEPARATORS {
        let records = reader(start.as_slice(), separator).into_byte_records().flatten();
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
    Ok(best.1)
}

fn column_names(record: &ByteRecord) -> Vec<String> {
    record.iter().map(|field| Cell::decode(field).name().unwrap_or_default().into_owned()).collect()
}

/// The number of cells up to the last that is not blank.
fn used_width(record: &ByteRecord) -> usize {
    record.iter().rposition(|field| !field.trim_ascii().is_empty()).map_or(0, |last| last + 1)
}
