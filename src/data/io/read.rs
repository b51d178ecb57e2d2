//! Reads the rows of CSV, JSON Lines and parquet files through one function.

use std::io::Read;
use std::path::Path;

use anyhow::Result;

use super::row::{ColumnSpec, SourceRow};
use super::text::{open_text, read_error};
use super::{delimited, json_lines, parquet_reader};
use crate::error::require;

enum FileKind {
    Delimited,
    JsonLines,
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
            [b'{', ..] => Self::JsonLines,
            _ => Self::Delimited,
        })
    }
}

/// Calls `visit` with each row that is not blank.
pub fn read_rows(
    path: &Path,
    specs: &[ColumnSpec],
    mut visit: impl FnMut(&SourceRow) -> Result<()>,
) -> Result<()> {
    match FileKind::of(path)? {
        FileKind::Delimited => delimited::read(path, specs, &mut visit),
        FileKind::JsonLines => json_lines::read(path, specs, &mut visit),
        FileKind::Parquet => parquet_reader::read(path, specs, &mut visit),
    }
}
