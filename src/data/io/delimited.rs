//! Reads CSV, TSV and other delimited text.

use std::io::{Read, SeekFrom};
use std::path::Path;

use anyhow::Result;
use csv::{ByteRecord, Position, Reader};

use super::cell::Cell;
use super::dialect::{
    MAX_HEADER_DEPTH, column_names, dialect, has_row_names, records, remove_padding, separators,
    used_width,
};
use super::quotes::{has_unclosed_quote, is_unquoted_rows, uses_quotes};
use super::rewind::Rewind;
use super::row::{RowVisitor, Selection, SourceColumn, SourceRow, Typing, Unit};
use super::text::read_error;
use crate::error::{bad_input, require};
use crate::plural::count;

pub fn read(
    path: &Path,
    mut rest: impl Read,
    unit: Unit,
    selection: Selection,
    visit: RowVisitor,
) -> Result<()> {
    let mut start = Vec::new();
    rest.by_ref().take(1 << 20).read_to_end(&mut start).map_err(read_error(path))?;
    let (separator, skipped) = match selection {
        Selection::Named(_) => find_header(&start, selection),
        Selection::All(finder) => finder.find(&start),
    };
    let text = Rewind::new(start.as_slice().chain(rest).chain(&b"\n"[..]));
    let mut reader = dialect(separator).quoting(uses_quotes(&start, separator)).from_reader(text);
    let mut record = ByteRecord::new();
    for _ in 0..=skipped {
        reader.read_byte_record(&mut record).map_err(read_error(path))?;
    }
    remove_padding(&mut record, separator);
    if skipped == 0 && has_row_names(&start, separator) {
        record = [&b""[..]].into_iter().chain(&record).collect();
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
        let mut number = first_line(&record, reader.position());
        let span = record.position().map_or(0, Position::byte)..reader.position().byte();
        reader.get_mut().release(span.start);
        remove_padding(&mut record, separator);
        if used_width(&record) == 0 {
            continue;
        }
        if record.len() < width || record.as_slice().contains(&b'\n') {
            let is_stray = is_unquoted_rows(reader.get_ref().bytes(span), separator, width);
            if is_stray && separator == b'\t' {
                number = reread_line(&mut reader, &mut record).map_err(read_error(path))?;
            } else {
                require!(
                    !is_stray && !has_unclosed_quote(&record, separator, width),
                    "{}, line {number}: an unclosed quotation mark makes a cell span the next \
                     rows; remove it, or quote the cell and double the mark, as in \"\"\"5\"",
                    path.display(),
                );
            }
        }
        require!(
            record.len() >= width && used_width(&record) <= header.len(),
            "{}, line {number}: found {} where the header has {width}",
            path.display(),
            count(record.len(), "cell"),
        );
        let cell = |column: &SourceColumn| {
            let Some(at) = column.index else { return Ok(Cell::NoColumn) };
            str::from_utf8(record.get(at).unwrap_or_default()).map(Cell::text).map_err(|_| {
                let file = path.display();
                bad_input!("{file}, line {number} is not UTF-8 like the rest; save the file in one encoding")
            })
        };
        let mut cells = Vec::with_capacity(columns.len());
        columns.iter().try_for_each(|column| cell(column).map(|cell| cells.push(cell)))?;
        visit(&SourceRow { path, unit, number, columns: &columns, cells: &cells, queried: None })?;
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

/// Replaces a TSV record by its first line, with quotation marks as ordinary text, and continues
/// from the next line. Returns the line's number.
fn reread_line(
    reader: &mut Reader<Rewind<impl Read>>,
    record: &mut ByteRecord,
) -> csv::Result<u64> {
    let mut position = record.position().cloned().unwrap_or_else(Position::new);
    let text = reader.get_ref().bytes(position.byte()..reader.position().byte());
    let blank_lines = text.iter().take_while(|&&byte| byte == b'\n').count();
    let line = text[blank_lines..].split(|&byte| byte == b'\n').next().unwrap_or_default();
    *record = line.split(|&byte| byte == b'\t').collect();

    let number = position.line() + blank_lines as u64;
    let next = position.byte() + (blank_lines + line.len() + 1) as u64;
    position.set_byte(next).set_line(number + 1);
    reader.seek_raw(SeekFrom::Start(next), position)?;
    Ok(number)
}

/// The separator, and the number of records above the header, that match the most columns.
fn find_header(start: &[u8], selection: Selection) -> (u8, usize) {
    let mut best = ((0, 0), (b',', 0));
    for separator in separators(start) {
        for (skipped, record) in records(start, separator).take(MAX_HEADER_DEPTH).enumerate() {
            let header = column_names(&record);
            let found = selection.matches(&header);
            // If no column matches, the separator that best splits line 1 gives the clearest error.
            let score = (found, if skipped == 0 { header.len() } else { 0 });
            if score > best.0 {
                best = (score, (separator, skipped));
            }
        }
    }
    best.1
}
