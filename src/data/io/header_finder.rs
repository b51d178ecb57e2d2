//! Finds the separator and the header of delimited text that a query reads, where no mapping says
//! which columns to look for.

use std::cell::RefCell;
use std::collections::BTreeSet;

use csv::ByteRecord;

use super::dialect::{
    MAX_HEADER_DEPTH, column_names, has_row_names, records, separators, used_width,
};

pub struct HeaderFinder<'a> {
    query: &'a str,
    /// The last header that was its file's first line, with its separator. It saves the search in a
    /// folder of many small files.
    previous: RefCell<Option<(Vec<u8>, u8)>>,
}

impl<'a> HeaderFinder<'a> {
    pub fn new(query: &'a str) -> Self {
        Self { query, previous: RefCell::default() }
    }

    pub(super) fn is_mentioned(&self, column: &str) -> bool {
        mentions(self.query, column)
    }

    /// The separator, and the number of records above the header.
    pub(super) fn find(&self, start: &[u8]) -> (u8, usize) {
        let first_line = start.split(|&byte| byte == b'\n').next().unwrap_or_default();
        if let Some((_, separator)) =
            self.previous.borrow().as_ref().filter(|(line, _)| line == first_line)
        {
            return (*separator, 0);
        }
        let (separator, skipped) = self.search(start);
        if skipped == 0 && !first_line.is_empty() {
            self.previous.replace(Some((first_line.to_vec(), separator)));
        }
        (separator, skipped)
    }

    /// The header is the first record that is as wide as most rows, and mostly filled. Of several
    /// such records, one with more of the query's names wins.
    fn search(&self, start: &[u8]) -> (u8, usize) {
        /// One name could also be a value, such as `correct`.
        const MIN_MENTIONS: usize = 2;
        let mut best = (Default::default(), (b',', 0));
        for separator in separators(start) {
            if has_row_names(start, separator) {
                return (separator, 0);
            }
            let records: Vec<ByteRecord> =
                records(start, separator).take(2 * MAX_HEADER_DEPTH).collect();
            let as_wide = |width| records.iter().filter(|record| record.len() == width).count();
            let widths = records.iter().map(ByteRecord::len).filter(|&width| width > 1);
            let Some((rows, width)) = widths.map(|width| (as_wide(width), width)).max() else {
                continue;
            };
            for (skipped, record) in records.iter().take(MAX_HEADER_DEPTH).enumerate() {
                let names = BTreeSet::from_iter(column_names(record));
                let mentioned = names.iter().filter(|name| self.is_mentioned(name)).count();
                let is_full = record.len() >= width && 2 * used_width(record) > width;
                let score =
                    (if mentioned < MIN_MENTIONS { 0 } else { mentioned }, is_full, rows, width);
                if score > best.0 {
                    best = (score, (separator, skipped));
                }
            }
        }
        best.1
    }
}

/// Whether the SQL has `name` as a whole word, in any letter case, and not as a number or a string.
pub fn mentions(sql: &str, name: &str) -> bool {
    let (sql, name) = (sql.to_lowercase(), name.to_lowercase());
    let continues_word = |c: char| c.is_alphanumeric() || c == '_' || c == '\'';
    name.contains(char::is_alphabetic)
        && sql.match_indices(&name).any(|(at, _)| {
            !sql[..at].ends_with(continues_word)
                && !sql[at + name.len()..].starts_with(continues_word)
        })
}
