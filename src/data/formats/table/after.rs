//! Columns that are known only after the answer.

use std::ops::Range;

use anyhow::Result;

use crate::data::io::{Cell, ColumnSpec, SourceRow};
use crate::data::raw::RawTable;

pub struct AfterColumns<'a> {
    names: Vec<&'a String>,
    /// The index of the first one among the requested columns. The others follow it.
    first: usize,
}

impl<'a> AfterColumns<'a> {
    /// Adds the named columns to those that are requested.
    pub fn new(names: Vec<&'a String>, specs: &mut Vec<ColumnSpec<'a>>) -> Self {
        let first = specs.len();
        specs.extend(names.iter().map(|&name| ColumnSpec::required(name)));
        Self { names, first }
    }

    pub fn indices(&self) -> Range<usize> {
        self.first..self.first + self.names.len()
    }

    pub fn push(&self, row: &SourceRow, table: &mut RawTable) -> Result<()> {
        for column in self.indices() {
            table.columns.after.to_mut().push(row.read(column, parse)?);
        }
        Ok(())
    }

    pub fn finish(self, table: &mut RawTable) {
        table.layout.after = self.names.into_iter().cloned().collect();
    }
}

/// A number, a flag as 1 or 0, or NaN for a missing value.
fn parse(cell: &Cell) -> Result<f32, String> {
    if cell.is_missing_number() {
        return Ok(f32::NAN);
    }
    let number = cell.number().or_else(|problem| {
        cell.flag().map(f64::from).map_err(|_| {
            format!(
                "{problem}; `columns.after` takes numbers and flags, so give each category a \
                 column of 0 and 1"
            )
        })
    })?;
    Ok(number.clamp(-1e30, 1e30) as f32)
}
