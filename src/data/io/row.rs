//! The columns that a caller asks for, and their cells in one row of a file.

use std::path::Path;

use anyhow::{Error, Result};
use serde::{Deserialize, Serialize};

use super::cell::Cell;
use super::header_finder::HeaderFinder;
use crate::error::{bad_input, column_hint, require};

/// A column to read: it may have any of these names, in any letter case.
#[derive(Clone)]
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
    pub fn matches(&self, header: &[String]) -> Vec<usize> {
        let find = |same: fn(&str, &str) -> bool| {
            let is_wanted = |column: &str| self.names.iter().any(|name| same(name, column.trim()));
            (0..header.len()).filter(|&index| is_wanted(&header[index])).collect::<Vec<_>>()
        };
        let exact = find(|left, right| left == right);
        if exact.is_empty() { find(|a, b| a.to_lowercase() == b.to_lowercase()) } else { exact }
    }
}

/// What a file says about the type of a column.
#[derive(Clone, Copy, PartialEq)]
pub enum Typing {
    /// Nothing: numbers are text too.
    Untyped,
    /// Each cell has its own type.
    Typed,
    /// Its cells are dates, in seconds since 1970.
    Timestamp,
    /// Its cells are seconds from any start.
    Seconds,
}

/// A column that is being read.
#[derive(Clone, PartialEq)]
pub struct SourceColumn {
    pub name: String,
    pub typing: Typing,
    /// Its position in the file's header, unless it is optional and absent.
    pub(super) index: Option<usize>,
}

impl SourceColumn {
    /// A column that is not in the file.
    pub fn derived(name: &str) -> Self {
        Self { name: name.to_owned(), typing: Typing::Untyped, index: None }
    }
}

/// Which of a file's columns to read.
#[derive(Clone, Copy)]
pub(super) enum Selection<'a> {
    Named(&'a [ColumnSpec<'a>]),
    All(&'a HeaderFinder<'a>),
}

impl Selection<'_> {
    /// How many of the wanted columns a header has.
    pub fn matches(self, header: &[String]) -> usize {
        match self {
            Self::Named(specs) => specs.iter().filter(|it| !it.matches(header).is_empty()).count(),
            Self::All(finder) => header.iter().filter(|name| finder.is_mentioned(name)).count(),
        }
    }

    /// Finds the selected columns in a file's header.
    pub fn locate(
        self,
        path: &Path,
        header: &[String],
        typing: Typing,
    ) -> Result<Vec<SourceColumn>> {
        let column = |name: &str, index| SourceColumn { name: name.to_owned(), typing, index };
        let locate = |spec: &ColumnSpec| {
            let (file, name, found) = (path.display(), spec.names[0], spec.matches(header));
            require!(
                found.len() < 2,
                "{file} has {} columns named `{name}`; to read them as one list, set `data.query` \
                 to: select * from answers",
                found.len()
            );
            let missing = found.is_empty() && spec.required;
            require!(!missing, "{file} has no column `{name}`; {}", column_hint(name, header));
            Ok(column(name, found.first().copied()))
        };
        match self {
            Self::Named(specs) => specs.iter().map(locate).collect(),
            Self::All(_) => {
                Ok((0..).zip(header).map(|(at, name)| column(name, Some(at))).collect())
            }
        }
    }
}

/// One row's cells, in the order of the requested columns.
#[derive(Clone, Copy)]
pub struct SourceRow<'a> {
    pub(super) path: &'a Path,
    pub(super) unit: Unit,
    pub(super) number: u64,
    pub columns: &'a [SourceColumn],
    pub cells: &'a [Cell<'a>],
    /// Set for a row of a query's result.
    pub queried: Option<QueriedRow>,
}

#[derive(Clone, Copy)]
pub struct QueriedRow {
    /// The row's `_row`, if the query keeps that column.
    pub source_row: Option<u32>,
}

/// What the rows of a file are counted in.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Unit {
    Line,
    Row,
}

impl<'a> SourceRow<'a> {
    pub fn cell(&self, column: usize) -> &'a Cell<'a> {
        &self.cells[column]
    }

    /// This row, with other cells.
    pub fn with_cells(&self, cells: &'a [Cell<'a>]) -> Self {
        Self { cells, ..*self }
    }

    /// This row, with other columns.
    pub fn with_columns(&self, columns: &'a [SourceColumn], cells: &'a [Cell<'a>]) -> Self {
        Self { columns, cells, ..*self }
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
        let of = if self.queried.is_some() { " of the query's result" } else { "" };
        let unit = if self.unit == Unit::Line { "line" } else { "row" };
        let (file, number, name) = (self.path.display(), self.number, &self.columns[column].name);
        bad_input!("{file}, {unit} {number}, column `{name}`{of}: {problem}")
    }
}

pub(super) type RowVisitor<'a> = &'a mut dyn FnMut(&SourceRow) -> Result<()>;
