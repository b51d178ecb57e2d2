//! The columns of a view: those of all its files, matched by name.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::column_type::{ColumnType, Scalar, TypeInference};
use crate::data::io::query_result::{FILE_COLUMN, ROW_COLUMN};
use crate::data::io::{DataFile, HeaderFinder, SourceColumn, SourceRow, read_whole_rows};

/// Each column's type, by its name in lower case.
pub type ColumnTypes = BTreeMap<String, ColumnType>;

#[derive(Default)]
pub struct Schema {
    pub columns: Vec<Column>,
    /// For a name that a header repeats, in lower case, the names that the repeats were given.
    pub repeats: BTreeMap<String, Vec<String>>,
    /// The number of files that have rows.
    pub files: usize,
    /// The last header seen, and the place of each of its columns in `columns`.
    last: (Vec<SourceColumn>, Vec<usize>),
    min_types: ColumnTypes,
    /// The place in `columns` of each name, in lower case.
    by_name: BTreeMap<String, usize>,
}

pub struct Column {
    pub name: String,
    /// The number of files that have the column.
    pub files: usize,
    /// The cell that made the column text, described for an error about its type.
    pub why_text: Option<String>,
    inference: TypeInference,
}

impl Column {
    pub fn column_type(&self) -> ColumnType {
        self.inference.column_type()
    }

    fn observe(&mut self, row: &SourceRow, index: usize) {
        let (cell, was_text) = (row.cell(index), self.column_type().scalar == Scalar::Text);
        self.inference.observe(cell, row.columns[index].typing);
        if !was_text && self.column_type().scalar == Scalar::Text {
            let value = cell.name().unwrap_or_default();
            let reason = format!("`{value:.60}` makes the column VARCHAR");
            self.why_text = Some(row.error(index, &reason).to_string());
        }
    }
}

impl Schema {
    /// Reads every row of the files. A column's type is at least as wide as in `min_types`.
    pub fn infer<'a>(
        files: impl IntoIterator<Item = DataFile<'a>>,
        finder: &HeaderFinder,
        min_types: ColumnTypes,
    ) -> Result<Self> {
        let mut schema = Self { min_types, ..Self::default() };
        for file in files {
            let mut places = None;
            read_whole_rows(file, finder, |row| {
                let places = places.get_or_insert_with(|| schema.places(row.columns));
                for (index, &place) in places.iter().enumerate() {
                    schema.columns[place].observe(row, index);
                }
                Ok(())
            })?;
            schema.files += usize::from(places.is_some());
            places.into_iter().flatten().for_each(|place| schema.columns[place].files += 1);
        }
        Ok(schema)
    }

    /// The place in `columns` of each of a file's columns. New ones are added.
    pub fn places(&mut self, header: &[SourceColumn]) -> Vec<usize> {
        if self.last.0 != header {
            let names = self.unique_names(header);
            self.last = (header.to_vec(), names.into_iter().map(|name| self.place(name)).collect());
        }
        self.last.1.clone()
    }

    fn place(&mut self, name: String) -> usize {
        let key = name.to_lowercase();
        *self.by_name.entry(key).or_insert_with_key(|key| {
            let inference =
                TypeInference::at_least(self.min_types.get(key).copied().unwrap_or_default());
            self.columns.push(Column { name, files: 0, why_text: None, inference });
            self.columns.len() - 1
        })
    }

    /// Names blank and repeated columns as DuckDB does: `column0`, and `skill`, `skill_1`.
    fn unique_names(&mut self, header: &[SourceColumn]) -> Vec<String> {
        let written = BTreeSet::from_iter(header.iter().map(|column| column.name.to_lowercase()));
        let mut taken = BTreeSet::from([ROW_COLUMN, FILE_COLUMN].map(str::to_owned));
        let mut names = Vec::new();
        for (index, column) in header.iter().enumerate() {
            let mut name = match column.name.trim() {
                "" => format!("column{index}"),
                name => name.to_owned(),
            };
            let key = name.to_lowercase();
            if taken.contains(&key) {
                let is_free = |new: &String| !taken.contains(new) && !written.contains(new);
                let suffix = (1..).find(|suffix| is_free(&format!("{key}_{suffix}")));
                name = format!("{name}_{}", suffix.expect("the range has no end"));
                let repeats = self.repeats.entry(key).or_default();
                if !repeats.contains(&name) {
                    repeats.push(name.clone());
                }
            }
            taken.insert(name.to_lowercase());
            names.push(name);
        }
        names
    }

    pub fn types(&self) -> ColumnTypes {
        self.columns
            .iter()
            .map(|column| (column.name.to_lowercase(), column.column_type()))
            .collect()
    }
}
