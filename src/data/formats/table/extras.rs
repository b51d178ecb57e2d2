//! Additional columns, each stored as numeric or as categorical.

use anyhow::{Error, Result};

use crate::data::io::{Cell, SourceRow};
use crate::data::raw::{GroupColumn, Interner, RawTable};
use crate::dataset::ABSENT;

#[derive(Clone, Copy, PartialEq)]
pub enum ColumnType {
    Categorical,
    Numeric,
    /// Numeric if most distinct values are numbers, and otherwise categorical.
    Inferred,
}

/// A value for each row.
pub enum ColumnValues {
    /// NaN where it is missing.
    Numbers(Vec<f32>),
    /// The distinct values, and each row's id among them.
    Categories(Interner, Vec<u32>),
}

pub struct ExtraColumn<'a> {
    pub name: &'a str,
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

    pub fn into_values(self) -> Result<ColumnValues> {
        // Accountants write `(0.5)` and `0.5-`. Half a column of those must not make it categorical.
        let is_signed = |id: usize| {
            let text = self.values.name(id as u32);
            text.ends_with([')', '-']) && text.trim_matches(['(', ')', '-']).parse::<f64>().is_ok()
        };
        let is_text = |(id, number): &(usize, &Option<f32>)| number.is_none() && !is_signed(*id);
        let non_numbers = self.numbers.iter().enumerate().filter(is_text).count();
        let numbers = self.numbers.iter().flatten().filter(|number| !number.is_nan()).count();
        if self.column_type == ColumnType::Numeric
            || (self.column_type == ColumnType::Inferred && numbers > non_numbers)
        {
            self.first_error.map_or(Ok(()), Err)?;
            let numbers = self.rows.iter().filter_map(|&id| self.numbers[id as usize]);
            return Ok(ColumnValues::Numbers(numbers.collect()));
        }
        Ok(ColumnValues::Categories(self.values, self.rows))
    }

    pub fn into_groups(mut self) -> GroupColumn {
        let is_missing = |id: &&mut u32| self.numbers[**id as usize].is_some_and(f32::is_nan);
        self.rows.iter_mut().filter(is_missing).for_each(|id| *id = ABSENT);
        GroupColumn { name: self.name.into(), values: self.values, rows: self.rows }
    }

    /// Adds it to the table that it has a value for each row of.
    pub fn finish(self, table: &mut RawTable) -> Result<()> {
        let is_missing = |&&id: &&u32| self.numbers[id as usize].is_some_and(f32::is_nan);
        let (name, missing) = (self.name, self.rows.iter().filter(is_missing).count());
        table.notes.count(missing, &format!("{{}} [row has|rows have] no value for `{name}`"));
        match self.into_values()? {
            ColumnValues::Numbers(numbers) => table.add_numbers(name, &numbers),
            ColumnValues::Categories(values, rows) => {
                let ids = 0..values.len() as u32;
                let tags = Vec::from_iter(ids.map(|id| table.tag(name, values.name(id))));
                table.add_tags(name, &Vec::from_iter(rows.iter().map(|&id| tags[id as usize])));
            }
        }
        Ok(())
    }
}
