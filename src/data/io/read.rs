//! Reads the rows of CSV, JSON and parquet files, and of a query's result, through one function.

use std::io::Read;
use std::path::Path;

use anyhow::Result;

use super::header_finder::HeaderFinder;
use super::row::{ColumnSpec, RowVisitor, Selection, SourceRow};
use super::text::{open_text, read_error};
use super::{delimited, json_reader, parquet_reader, query_result};
use crate::error::require;

enum FileKind {
    Delimited,
    JsonLines,
    JsonDocument,
    Parquet,
}

impl FileKind {
    /// Detects the type from the first bytes, since a file's name is not part of any cache key.
    fn of(path: &Path) -> Result<Self> {
        let mut start = Vec::new();
        open_text(path)?.take(1024).read_to_end(&mut start).map_err(read_error(path))?;
        let name = path.display();
        require!(!start.trim_ascii().is_empty(), "{name} is empty");
        require!(
            !start.starts_with(b"PK\x03\x04"),
            "{name} is a zip or Excel file; save it as CSV"
        );
        Ok(match start.trim_ascii_start() {
            [b'P', b'A', b'R', b'1', ..] => Self::Parquet,
            [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => Self::JsonDocument,
            [b'{', b'\n', ..] => Self::JsonDocument,
            [b'{', ..] => Self::JsonLines,
            _ => Self::Delimited,
        })
    }
}

/// Calls `visit` with the named columns of each row that is not blank. A folder is a query's result.
pub fn read_rows(
    path: &Path,
    specs: &[ColumnSpec],
    mut visit: impl FnMut(&SourceRow) -> Result<()>,
) -> Result<()> {
    if path.is_dir() {
        query_result::read(path, specs, &mut visit)
    } else {
        read_file(path, Selection::Named(specs), &mut visit)
    }
}

/// Calls `visit` with all the columns of each row that is not blank.
pub fn read_whole_rows(
    path: &Path,
    finder: &HeaderFinder,
    mut visit: impl FnMut(&SourceRow) -> Result<()>,
) -> Result<()> {
    read_file(path, Selection::All(finder), &mut visit)
}

fn read_file(path: &Path, selection: Selection, visit: RowVisitor) -> Result<()> {
    match FileKind::of(path)? {
        FileKind::Delimited => delimited::read(path, selection, visit),
        FileKind::JsonLines => json_reader::read_lines(path, selection, visit),
        FileKind::JsonDocument => json_reader::read_document(path, selection, visit),
        FileKind::Parquet => parquet_reader::read(path, selection, visit),
    }
}
