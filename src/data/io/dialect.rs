//! How delimited text is split into records.

use std::collections::BTreeSet;

use csv::{ByteRecord, ReaderBuilder};

use super::cell::Cell;

const SEPARATORS: [u8; 4] = *b",\t;|";
/// How many records are searched for the header, which may follow titles and notes.
pub const MAX_HEADER_DEPTH: usize = 20;

pub fn dialect(separator: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    builder
}

pub fn records(text: &[u8], separator: u8) -> impl Iterator<Item = ByteRecord> {
    dialect(separator).from_reader(text).into_byte_records().flatten().map(move |mut record| {
        remove_padding(&mut record, separator);
        record
    })
}

/// A run of spaces separates two cells as one space does.
pub fn remove_padding(record: &mut ByteRecord, separator: u8) {
    if separator == b' ' && record.iter().any(<[u8]>::is_empty) {
        let position = record.position().cloned();
        *record = record.iter().filter(|field| !field.is_empty()).collect();
        record.set_position(position);
    }
}

/// The separators that text with this start could have. Spaces are common in names and titles, so
/// they count only if the first line has nothing else, and the next ones are as wide.
pub fn separators(start: &[u8]) -> impl Iterator<Item = u8> {
    let mut lines = records(start, b' ').take(4);
    let has_spaces = lines.next().is_some_and(|header| {
        !header.as_slice().iter().any(|byte| SEPARATORS.contains(byte))
            && lines.all(|row| (header.len()..=header.len() + 1).contains(&row.len()))
    });
    SEPARATORS.into_iter().chain(has_spaces.then_some(b' '))
}

/// Whether each row starts with its own name, for which the header has no cell, as R writes tables.
pub fn has_row_names(start: &[u8], separator: u8) -> bool {
    let mut lines = records(start, separator).take(MAX_HEADER_DEPTH);
    let (Some(header), mut names) = (lines.next(), BTreeSet::new()) else { return false };
    // A comma that is not quoted may be a decimal one, and add a cell to every row.
    (separator != b',' || start.starts_with(b"\""))
        && header.len() > 1
        && lines.all(|row| used_width(&row) == header.len() + 1 && names.insert(row[0].to_vec()))
        && !names.is_empty()
}

pub fn column_names(record: &ByteRecord) -> Vec<String> {
    let name =
        |field| Cell::text(&String::from_utf8_lossy(field)).name().unwrap_or_default().into();
    record.iter().map(name).collect()
}

/// The number of cells up to the last that is not blank.
pub fn used_width(record: &ByteRecord) -> usize {
    record.iter().rposition(|field| !field.trim_ascii().is_empty()).map_or(0, |last| last + 1)
}
