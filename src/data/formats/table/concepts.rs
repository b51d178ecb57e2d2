//! Reads the `concept` column, whose cells hold one name or several.

use anyhow::Result;

use super::indices::ColumnIndices;
use crate::data::formats::mapping::{Mapping, WithoutConcept};
use crate::data::io::{Cell, SourceRow, means_missing};
use crate::data::raw::RawTable;

const DEFAULT_SEPARATOR: &str = "|";
/// The concept that `without_concept = "keep"` gives.
pub const NO_CONCEPT: &str = "(no concept)";

pub struct ConceptReader<'a> {
    mapping: &'a Mapping,
    /// Each row with a cell such as `[0, 1]`, and the id of that text as one name. Such cells are
    /// lists, unless the column also has names that are not in a list.
    bracketed: Vec<(usize, u32)>,
    has_plain_names: bool,
}

impl<'a> ConceptReader<'a> {
    pub fn new(mapping: &'a Mapping) -> Self {
        Self { mapping, bracketed: Vec::new(), has_plain_names: false }
    }

    /// The concept of the table's next row, or `None` if the row is to be left out.
    pub fn read(
        &mut self,
        row: &SourceRow,
        indices: &ColumnIndices,
        table: &mut RawTable,
    ) -> Result<Option<u32>> {
        let (column, cell) = (indices.concept, row.cell(indices.concept));
        if cell.is_missing() {
            return self.missing(row, column, table);
        }
        table.count_if_rounded("concept", cell);
        let separator = self.mapping.separator.as_deref();
        if let Some(text) = cell.bracketed() {
            let as_written = table.labels.id(text);
            let is_one_name = separator.is_some_and(|separator| !text.contains(separator));
            if is_one_name || self.is_option(text, row, indices) {
                return Ok(Some(as_written));
            }
            self.bracketed.push((table.rows(), as_written));
        } else if let (Cell::Text(text), false) = (cell, self.has_plain_names) {
            let is_quoted_list = text.starts_with("['") || text.starts_with("[\"");
            self.has_plain_names = !is_quoted_list && cell.number().is_err();
        }
        let names = row.read(column, |cell| cell.names(separator.unwrap_or(DEFAULT_SEPARATOR)))?;
        if let Some(marker) = names.iter().find(|name| means_missing(name)) {
            return Err(row.error(column, &format!("a listed concept is missing (`{marker}`)")));
        }
        Ok(Some(table.joint_concept(names)))
    }

    fn missing(&self, row: &SourceRow, column: usize, table: &mut RawTable) -> Result<Option<u32>> {
        match self.mapping.without_concept {
            Some(WithoutConcept::Drop) => {
                table.notes.count(1, "{} [row has|rows have] no concept, and [is|are] left out");
                Ok(None)
            }
            Some(WithoutConcept::Keep) => {
                let text =
                    "{} [row has|rows have] no concept, and [is|are] given one shared concept";
                table.notes.count(1, text);
                Ok(Some(table.labels.id(NO_CONCEPT)))
            }
            None => {
                let problem = row.cell(column).id().err().unwrap_or_default();
                let advice = "`columns.without_concept` can drop or keep such rows";
                Err(row.error(column, &format!("{problem}; {advice}")))
            }
        }
    }

    /// Whether the concept `text` is its question's right option.
    fn is_option(&self, text: &str, row: &SourceRow, indices: &ColumnIndices) -> bool {
        let lists_it = |column| {
            row.cell(column).names("|").is_ok_and(|names| names.iter().any(|name| name == text))
        };
        let is_key = self.mapping.has_picks() && indices.key.is_none();
        indices.options.map_or(is_key, lists_it)
    }

    /// Returns the `separator` with which other files are read in the same way.
    pub fn finish(self, table: &mut RawTable) -> Option<String> {
        let separator = self.mapping.separator.clone();
        if separator.is_some() || !self.has_plain_names || self.bracketed.is_empty() {
            return separator;
        }
        for (row, as_written) in self.bracketed {
            table.columns.concept.to_mut()[row] = as_written;
        }
        Some(DEFAULT_SEPARATOR.to_owned())
    }
}
