//! How delimited text is split into records.

use csv::{ByteRecord, ReaderBuilder};

use super::cell::Cell;

pub const SEPARATORS: [u8; 4] = *b",\t;|";
/// How many records are searched for the header, which may follow titles and notes.
pub const MAX_HEADER_DEPTH: usize = 20;

pub fn dialect(separator: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    builder
}

pub fn column_names(record: &ByteRecord) -> Vec<String> {
    record.iter().map(|field| Cell::decode(field).name().unwrap_or_default().into_owned()).collect()
}

/// The number of cells up to the last that is not blank.
pub fn used_width(record: &ByteRecord) -> usize {
    record.iter().rposition(|field| !field.trim_ascii().is_empty()).map_or(0, |last| last + 1)
}
