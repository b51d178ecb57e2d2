//! Further columns, each of which ends up as numbers or as categories.

use anyhow::Result;

use crate::data::file::{Cell, Row};
use crate::data::sheet::{Interner, Sheet};

#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Category,
    Number,
    /// Numbers if every value is one, and otherwise categories.
    Either,
}

pub struct Extra<'a> {
    name: &'a str,
    slot: usize,
    sort: Sort,
    values: Interner,
    rows: Vec<u32>,
}

impl<'a> Extra<'a> {
    pub fn category(name: &'a str, slot: usize) -> Self {
        Self { sort: Sort::Category, ..Self::either(name, slot) }
    }

    pub fn number(name: &'a str, slot: usize) -> Self {
        Self { sort: Sort::Number, ..Self::either(name, slot) }
    }

    pub fn either(name: &'a str, slot: usize) -> Self {
        Self { name, slot, sort: Sort::Either, values: Interner::default(), rows: Vec::new() }
    }

    pub fn push(&mut self, row: &Row) -> Result<()> {
        let cell = row.cell(self.slot);
        let value = if cell.is_empty() { "".into() } else { row.read(self.slot, Cell::name)? };
        if self.sort == Sort::Number && !cell.is_missing() {
            row.read(self.slot, Cell::number)?;
        }
        self.rows.push(self.values.id(&value));
        Ok(())
    }

    pub fn finish(self, sheet: &mut Sheet) {
        let values = (0..self.values.len() as u32).map(|id| self.values.name(id));
        let number = |value| match Cell::text(value) {
            cell if cell.is_missing() => Some(f32::NAN),
            cell => cell.number().ok().map(|number| number as f32).filter(|x| x.is_finite()),
        };
        let numbers: Vec<Option<f32>> = values.clone().map(number).collect();
        let words = numbers.iter().filter(|number| number.is_none()).count();
        if self.sort != Sort::Category && words == 0 {
            let numbers: Vec<f32> = numbers.into_iter().flatten().collect();
            return sheet.add_numbers(self.name, &self.for_each_row(&numbers));
        }
        if self.sort == Sort::Either && words * 2 < numbers.len() {
            let name = self.name;
            let text =
                format!("`{name}` is read as categories: {{}} of its values are not numbers");
            sheet.warnings.count(words, &text);
        }
        let tags: Vec<u32> = values.map(|value| sheet.tag(self.name, value)).collect();
        sheet.add_tags(self.name, &self.for_each_row(&tags));
    }

    fn for_each_row<T: Copy>(&self, by_value: &[T]) -> Vec<T> {
        self.rows.iter().map(|&id| by_value[id as usize]).collect()
    }
}
