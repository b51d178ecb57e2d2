//! Values for the columns that candidates lack, so that a query's filter on the answer keeps them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use super::schema::Schema;
use super::staging::NamedFile;
use crate::data::io::query_result::ROW_COLUMN;
use crate::data::io::{Cell, ColumnSpec, HeaderFinder, read_rows, read_whole_rows};

/// For each column of a schema, its first two different values among the rows that a query keeps.
pub struct Placeholders(Vec<Vec<Cell<'static>>>);

impl Placeholders {
    /// `result` is the folder with the query's result for `files`.
    pub fn find(
        files: &[NamedFile],
        result: &Path,
        schema: &mut Schema,
        finder: &HeaderFinder,
    ) -> Result<Self> {
        // Without `_row` in the result, this stays empty and any row serves.
        let mut kept = BTreeSet::new();
        read_rows(result, &[ColumnSpec::optional(ROW_COLUMN)], |row| {
            kept.extend(row.cell(0).integer());
            Ok(())
        })?;
        let (mut columns, mut number) = (vec![Vec::new(); schema.columns.len()], 0);
        for file in files {
            let mut places = None;
            read_whole_rows(file.content, finder, |row| {
                let places = places.get_or_insert_with(|| schema.places(row.columns));
                if kept.is_empty() || kept.contains(&number) {
                    for (cell, &place) in row.cells.iter().zip(&*places) {
                        let values = &mut columns[place];
                        if values.len() < 2 && !cell.is_missing() && !values.contains(cell) {
                            values.push(cell.to_static());
                        }
                    }
                }
                number += 1;
                Ok(())
            })?;
        }
        Ok(Self(columns))
    }

    /// Whether the input has a second value for the column.
    pub fn varies(&self, place: usize) -> bool {
        self.0[place].len() > 1
    }

    /// Each column's first value, or another in the `varied` columns: the input's second, or else a
    /// made-up one, which is null if it does not fit the column's type.
    pub fn values(&self, varied: &[usize]) -> Vec<Cell<'static>> {
        let value = |(place, values): (usize, &Vec<Cell<'static>>)| match values.as_slice() {
            [] => Cell::Empty,
            [first, ..] if !varied.contains(&place) => first.clone(),
            [only] => only.name().map_or(Cell::Empty, |name| Cell::Text(format!("{name}1").into())),
            [_, second, ..] => second.clone(),
        };
        self.0.iter().enumerate().map(value).collect()
    }
}

/// The cells of a result's rows that describe their questions, by `_row` or else by position.
pub struct Questions(BTreeMap<u32, Vec<Cell<'static>>>);

impl Questions {
    pub fn read(result: &Path, columns: &[String]) -> Result<Self> {
        let specs = Vec::from_iter(columns.iter().map(|name| ColumnSpec::optional(name)));
        let mut rows = BTreeMap::new();
        read_rows(result, &specs, |row| {
            let number = row.queried.and_then(|row| row.source_row).unwrap_or(rows.len() as u32);
            rows.insert(number, row.cells[..specs.len()].iter().map(Cell::to_static).collect());
            Ok(())
        })?;
        Ok(Self(rows))
    }

    /// The first column in which a row that both have differs. In `other`, the rows come `offset` later.
    pub fn difference(&self, other: &Self, offset: u32) -> Option<usize> {
        self.0.iter().find_map(|(row, cells)| {
            cells.iter().zip(other.0.get(&(row + offset))?).position(|(own, other)| own != other)
        })
    }

    pub fn len(&self) -> u32 {
        self.0.len() as u32
    }
}
