//! Tells a quoted cell from a stray quotation mark, which would join cells or rows.

use csv::ByteRecord;

use super::dialect::dialect;

/// Many programs write TSV without quoting, so that a quotation mark is ordinary text.
pub fn uses_quotes(start: &[u8], separator: u8) -> bool {
    let mut width = 0;
    separator != b'\t'
        || dialect(separator).from_reader(start).into_byte_records().flatten().all(|record| {
            width = width.max(record.len());
            !has_unclosed_quote(&record, separator, width)
        })
}

/// Whether a cell holds mostly what looks like more rows, as it does after a stray quotation mark.
pub fn has_unclosed_quote(record: &ByteRecord, separator: u8, width: usize) -> bool {
    let has_rows = |cell: &[u8]| {
        let lines = cell.split(|&byte| byte == b'\n').skip(1).filter(|line| !line.is_empty());
        let rows = lines.clone().filter(|line| is_row(line, separator, width));
        2 * rows.count() >= lines.count().max(1)
    };
    record.as_slice().contains(&b'\n') && record.iter().any(has_rows)
}

/// Whether each line of a record's `text` is a whole row if quotation marks are ordinary text.
pub fn is_unquoted_rows(text: &[u8], separator: u8, width: usize) -> bool {
    let mut lines = text.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    // Unlike tabs, commas are common in text, so its lines can look like rows by chance.
    lines.all(|line| is_row(line, separator, width))
        && (separator == b'\t' || has_text_after_quote(text, separator))
}

fn is_row(line: &[u8], separator: u8, width: usize) -> bool {
    line.iter().filter(|&&byte| byte == separator).count() + 1 >= width.max(2)
}

/// Whether a cell goes on after its closing quotation mark, which no CSV writer does.
fn has_text_after_quote(text: &[u8], separator: u8) -> bool {
    let unquoted = text.split(|&byte| byte == b'"').step_by(2).skip(1);
    unquoted.filter_map(<[u8]>::first).any(|byte| ![separator, b'\n', b' '].contains(byte))
}
