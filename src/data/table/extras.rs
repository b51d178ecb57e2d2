//! Further columns, each of which ends up as numbers or as categories.

use anyhow::{Error, Result};

use crate::data::file::{Cell, Row};
use crate::data::interner::Interner;
use crate::data::sheet::Sheet;

#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    Category,
    Number,
    /// Numbers if most distinct values are, and otherwise categories.
    Either,
}

pub struct Extra<'a> {
    name: &'a str,
    slot: usize,
    sort: Sort,
    values: Interner,
    /// Each distinct value as a number, where it is one; NaN for a missing one.
    numbers: Vec<Option<f32>>,
    /// What to say of the first value that is no number, if the column turns out numeric.
    complaint: Option<Error>,
    rows: Vec<u32>,
}

impl<'a> Extra<'a> {
    pub fn new(name: &'a str, slot: usize, sort: Sort) -> Self {
        let (values, numbers, rows) = Default::default();
        Self { name, slot, sort, values, numbers, complaint: None, rows }
    }

    pub fn push(&mut self, row: &Row) -> Result<()> {
        let cell = row.cell(self.slot);
        let value = if cell.is_empty() { "".into() } else { row.read(self.slot, Cell::name)? };
        let id = self.values.id(&value);
        if id as usize == self.numbers.len() {
            let number = if cell.is_missing() { Ok(f64::NAN) } else { cell.number() };
            if let (Err(problem), None) = (&number, &self.complaint) {
                let advice = "if the column holds categories, list it under `categorical`";
                self.complaint = Some(row.error(self.slot, &format!("{problem}; {advice}")));
            }
            self.numbers.push(number.ok().map(|number| number.clamp(-1e30, 1e30) as f32));
        }
        self.rows.push(id);
        Ok(())
    }

    pub fn finish(mut self, sheet: &mut Sheet) -> Result<()> {
        let words = self.numbers.iter().filter(|number| number.is_none()).count();
        let numbers = self.numbers.iter().flatten().filter(|number| !number.is_nan()).count();
        if self.sort == Sort::Number || (self.sort == Sort::Either && numbers > words) {
            self.complaint.take().map_or(Ok(()), Err)?;
            let numbers: Vec<f32> = self.numbers.iter().flatten().copied().collect();
            sheet.add_numbers(self.name, &self.for_each_row(&numbers));
        } else {
            let values = (0..self.values.len() as u32).map(|id| self.values.name(id));
            let tags: Vec<u32> = values.map(|value| sheet.tag(self.name, value)).collect();
            sheet.add_tags(self.name, &self.for_each_row(&tags));
        }
        Ok(())
    }

    fn for_each_row<T: Copy>(&self, by_value: &[T]) -> Vec<T> {
        self.rows.iter().map(|&id| by_value[id as usize]).collect()
    }
}
