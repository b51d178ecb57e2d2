//! The columns that a caller asks for, and their cells in one row of a file.

use std::path::Path;

use anyhow::{Error, Result};

use super::cell::Cell;
use crate::error::{bad_input, hint, require};

/// A column to read: it may have any of these names, in any letter case.
pub struct ColumnSpec<'a> {
    pub names: Vec<&'a str>,
    pub required: bool,
}

impl<'a> ColumnSpec<'a> {
    pub fn required(name: &'a str) -> Self {
        Self { names: vec![name], required: true }
    }

    pub fn optional(name: &'a str) -> Self {
        Self { names: vec![name], required: false }
    }

    /// The header's columns that match exactly or, if none does, ignoring case.
    pub(super) fn matches(&self, header: &[String]) -> Vec<usize> {
        let find = |same: fn(&str, &str) -> bool| {
            let is_wanted = |column: &str| self.names.iter().any(|name| same(name, column.trim()));
            (0..header.len()).filter(|&index| is_wanted(&header[index])).collect::<Vec<_>>()
        };
        let exact = find(|left, right| left == right);
        if exact.is_empty() { find(|a, b| a.to_lowercase() == b.to_lowercase()) } else { exact }
    }
}

/// Each requested column's index in the header.
pub(super) fn locate(
    path: &Path,
    header: &[String],
    specs: &[ColumnSpec],
) -> Result<Vec<Option<usize>>> {
    let locate = |column: &ColumnSpec| {
        let (file, name, found) = (path.display(), column.names[0], column.matches(header));
        require!(found.len() < 2, "{file} has {} columns named `{name}`", found.len());
        let missing = found.is_empty() && column.required;
        require!(!missing, "{file} has no column `{name}`; {}", hint(name, header));
        Ok(found.first().copied())
    };
    specs.iter().map(locate).collect()
}

/// One row's cells, in the order of the requested columns.
pub struct SourceRow<'a> {
    pub(super) path: &'a Path,
    /// "line" or "row".
    pub(super) unit: &'static str,
    pub(super) number: u64,
    pub(super) specs: &'a [ColumnSpec<'a>],
    pub(super) cells: &'a [Cell<'a>],
}

impl<'a> SourceRow<'a> {
    pub fn cell(&self, column: usize) -> &'a Cell<'a> {
        &self.cells[column]
    }

    /// Converts a cell. An error names the file, the line and the column.
    pub fn read<T>(
        &self,
        column: usize,
        convert: impl FnOnce(&'a Cell<'a>) -> Result<T, String>,
    ) -> Result<T> {
        convert(self.cell(column)).map_err(|problem| self.error(column, &problem))
    }

    pub fn error(&self, column: usize, problem: &str) -> Error {
        let Self { path, unit, number, specs, .. } = self;
        let name = specs[column].names[0];
        bad_input!("{}, {unit} {number}, column `{name}`: {problem}", path.display())
    }
}

pub(super) type RowVisitor<'a> = &'a mut dyn FnMut(&SourceRow) -> Result<()>;
