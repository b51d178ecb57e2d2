//! Additional columns, each stored as numeric or as categorical.

use anyhow::{Error, Result};

use crate::data::io::{Cell, SourceRow};
use crate::data::raw::{Interner, RawTable};

#[derive(Clone, Copy, PartialEq)]
pub enum ColumnType {
    Categorical,
    Numeric,
    /// Numeric if most distinct values are numbers, and otherwise categorical.
    Inferred,
}

pub struct ExtraColumn<'a> {
    name: &'a str,
    column: usize,
    column_type: ColumnType,
    values: Interner,
    /// Each distinct value parsed as a number: `None` if it is not one, NaN if it is missing.
    numbers: Vec<Option<f32>>,
    /// The error for the first non-numeric value, reported if the column turns out to be numeric.
    first_error: Option<Error>,
    rows: Vec<u32>,
}

impl<'a> ExtraColumn<'a> {
    pub fn new(name: &'a str, column: usize, column_type: ColumnType) -> Self {
        let (values, numbers, rows) = Default::default();
        Self { name, column, column_type, values, numbers, first_error: None, rows }
    }

    pub fn push(&mut self, row: &SourceRow) -> Result<()> {
        let cell = row.cell(self.column);
        let value = if cell.is_empty() { "".into() } else { row.read(self.column, Cell::name)? };
        let id = self.values.id(&value);
        if id as usize == self.numbers.len() {
            let is_missing = match self.column_type {
                ColumnType::Numeric => cell.is_missing_number(),
                _ => cell.is_missing(),
            };
            let number = if is_missing { Ok(f64::NAN) } else { cell.number() };
            if let (Err(problem), None) = (&number, &self.first_error) {
                let advice = "if the column holds categories, list it under `categorical`";
                self.first_error = Some(row.error(self.column, &format!("{problem}; {advice}")));
            }
            self.numbers.push(number.ok().map(|number| number.clamp(-1e30, 1e30) as f32));
        }
        self.rows.push(id);
        Ok(())
    }

    pub fn finish(mut self, table: &mut RawTable) -> Result<()> {
        let is_missing = |&&id: &&u32| self.numbers[id as usize].is_some_and(f32::is_nan);
        let text = format!("{{}} rows have no value for `{}`", self.name);
        table.notes.count(self.rows.iter().filter(is_missing).count(), &text);
        let non_numbers = self.numbers.iter().filter(|number| number.is_none()).count();
        let numbers = self.numbers.iter().flatten().filter(|number| !number.is_nan()).count();
        if self.column_type == ColumnType::Numeric
            || (self.column_type == ColumnType::Inferred && numbers > non_numbers)
        {
            self.first_error.take().map_or(Ok(()), Err)?;
            let numbers: Vec<f32> = self.numbers.iter().flatten().copied().collect();
            table.add_numbers(self.name, &self.for_each_row(&numbers));
        } else {
            let values = (0..self.values.len() as u32).map(|id| self.values.name(id));
            let tags: Vec<u32> = values.map(|value| table.tag(self.name, value)).collect();
            table.add_tags(self.name, &self.for_each_row(&tags));
        }
        Ok(())
    }

    fn for_each_row<T: Copy>(&self, by_value: &[T]) -> Vec<T> {
        self.rows.iter().map(|&id| by_value[id as usize]).collect()
    }
}
