//! Writes a table whose cells are functions of a split's rows.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::builder::{Float32Builder, ListBuilder, StringBuilder};
use arrow_array::{
    ArrayRef, BooleanArray, Float32Array, Float64Array, Int32Array, Int64Array, StringArray,
};

use crate::data::io::ParquetWriter;
use crate::dataset::{Split, Vocabulary};

type RowFn<'a, T> = Box<dyn Fn(usize) -> T + 'a>;

/// A column's value in each row of the split.
pub enum OutputColumn<'a> {
    Text(RowFn<'a, Option<&'a str>>),
    Flag(RowFn<'a, bool>),
    Integer(RowFn<'a, Option<i32>>),
    Long(RowFn<'a, Option<i64>>),
    Float(RowFn<'a, f32>),
    Double(RowFn<'a, f64>),
    Floats(RowFn<'a, &'a [f32]>),
    Texts(RowFn<'a, Option<Vec<&'a str>>>),
}

impl<'a> OutputColumn<'a> {
    /// `learner` and `position`, which together identify a row.
    pub fn row_keys(split: &'a Split) -> [(&'a str, Self); 2] {
        [
            (
                "learner",
                Self::Text(Box::new(|row| Some(split.learners.get(split.learner_of(row))))),
            ),
            ("position", Self::Integer(Box::new(|row| Some(split.columns.position[row] as i32)))),
        ]
    }

    /// `concept`, and `item`, which is null where there is none.
    pub fn question_names(split: &'a Split, names: &'a Vocabulary) -> [(&'a str, Self); 2] {
        let concept = |row: usize| Some(names.concepts.get(split.columns.concept[row] as usize));
        let item = |row| Some(names.items.get(split.item(row)?.0 as usize));
        [("concept", Self::Text(Box::new(concept))), ("item", Self::Text(Box::new(item)))]
    }

    /// A column of the split, all null if the data lacks it.
    pub fn integers<T: Copy + Into<i32>>(column: &'a [T]) -> Self {
        Self::Integer(Box::new(|row| column.get(row).map(|&value| value.into())))
    }

    fn array(&self, rows: &[usize]) -> ArrayRef {
        let rows = rows.iter().copied();
        match self {
            Self::Text(value) => Arc::new(StringArray::from_iter(rows.map(value))),
            Self::Flag(value) => Arc::new(BooleanArray::from(rows.map(value).collect::<Vec<_>>())),
            Self::Integer(value) => Arc::new(Int32Array::from_iter(rows.map(value))),
            Self::Long(value) => Arc::new(Int64Array::from_iter(rows.map(value))),
            Self::Float(value) => Arc::new(Float32Array::from_iter_values(rows.map(value))),
            Self::Double(value) => Arc::new(Float64Array::from_iter_values(rows.map(value))),
            Self::Floats(value) => {
                let mut lists = ListBuilder::new(Float32Builder::new());
                for row in rows {
                    lists.values().append_slice(value(row));
                    lists.append(true);
                }
                Arc::new(lists.finish())
            }
            Self::Texts(value) => {
                let mut lists = ListBuilder::new(StringBuilder::new());
                lists.extend(rows.map(|row| Some(value(row)?.into_iter().map(Some))));
                Arc::new(lists.finish())
            }
        }
    }

    fn text(&self, row: usize) -> String {
        match self {
            Self::Text(value) => escape_formula(value(row).unwrap_or_default()),
            Self::Flag(value) => value(row).to_string(),
            Self::Integer(value) => value(row).map(|value| value.to_string()).unwrap_or_default(),
            Self::Long(value) => value(row).map(|value| value.to_string()).unwrap_or_default(),
            Self::Float(value) => value(row).to_string(),
            Self::Double(value) => value(row).to_string(),
            Self::Floats(value) => {
                value(row).iter().map(f32::to_string).collect::<Vec<_>>().join("|")
            }
            Self::Texts(value) => value(row).unwrap_or_default().join("|"),
        }
    }
}

/// Puts an apostrophe before text that a spreadsheet would evaluate. Ids such as `-1` and `@ann`
/// compute nothing, and stay as they are so that they still join with the source.
pub fn escape_formula(text: &str) -> String {
    let is_id = |rest: &str| rest.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    let is_formula = text.starts_with('=')
        || text.strip_prefix(['+', '-', '@']).is_some_and(|rest| !is_id(rest));
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

/// Writes the given rows as CSV if the extension is `.csv`, and otherwise as parquet.
pub fn write(
    split: &Split,
    columns: &[(&str, OutputColumn)],
    rows: &[usize],
    path: &Path,
) -> Result<()> {
    if path.extension().is_some_and(|end| end.eq_ignore_ascii_case("csv")) {
        let mut file = csv::Writer::from_path(path)?;
        file.write_record(columns.iter().map(|(name, _)| name))?;
        for &row in rows {
            file.write_record(columns.iter().map(|(_, values)| values.text(row)))?;
        }
        return Ok(file.flush()?);
    }
    let mut file = ParquetWriter::new(path.to_owned(), !split.columns.truth.is_empty());
    for rows in rows.chunks(1 << 16) {
        file.write(columns.iter().map(|(name, values)| (*name, values.array(rows))).collect())?;
    }
    file.finish()
}
