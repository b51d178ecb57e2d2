//! Writes predictions as users read them.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::types::Float32Type;
use arrow_array::{ArrayRef, Float32Array, Int32Array, ListArray, StringArray};

use super::file::ParquetWriter;
use crate::quiz::{Prediction, Split};

/// A column's value in each row of the split.
enum Values<'a> {
    Text(Box<dyn Fn(usize) -> &'a str + 'a>),
    Integer(Box<dyn Fn(usize) -> i32 + 'a>),
    Float(&'a [f32]),
    List(Box<dyn Fn(usize) -> &'a [f32] + 'a>),
}

fn columns<'a>(split: &'a Split, prediction: &'a Prediction) -> Vec<(&'static str, Values<'a>)> {
    use Values::{Float, Integer, List, Text};
    let own = &split.columns;
    let mut columns = vec![
        ("learner", Text(Box::new(|row| split.learners.get(split.learner_of(row))))),
        ("position", Integer(Box::new(|row| own.position[row] as i32))),
        ("p_correct", Float(&prediction.p_correct)),
        ("correct", Integer(Box::new(|row| own.correct[row].into()))),
    ];
    if !prediction.p_options.is_empty() {
        columns.push((
            "p_options",
            List(Box::new(|row| prediction.options(split, row).unwrap_or_default())),
        ));
    }
    if split.has_options() {
        columns.push(("label", Integer(Box::new(|row| own.label[row].into()))));
        columns.push(("key", Integer(Box::new(|row| own.key[row].into()))));
    }
    columns
}

impl Values<'_> {
    fn array(&self, rows: &[usize]) -> ArrayRef {
        let rows = rows.iter().copied();
        match self {
            Self::Text(value) => Arc::new(StringArray::from_iter_values(rows.map(value))),
            Self::Integer(value) => Arc::new(Int32Array::from_iter_values(rows.map(value))),
            Self::Float(values) => {
                Arc::new(Float32Array::from_iter_values(rows.map(|row| values[row])))
            }
            Self::List(value) => {
                let lists = rows.map(|row| Some(value(row).iter().copied().map(Some)));
                Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>(lists))
            }
        }
    }

    fn text(&self, row: usize) -> String {
        match self {
            Self::Text(value) => value(row).to_owned(),
            Self::Integer(value) => value(row).to_string(),
            Self::Float(values) => values[row].to_string(),
            Self::List(value) => {
                value(row).iter().map(f32::to_string).collect::<Vec<_>>().join("|")
            }
        }
    }
}

/// Writes the given rows as CSV if the file's name ends so, and otherwise as parquet.
pub fn write_predictions(
    split: &Split,
    prediction: &Prediction,
    rows: &[usize],
    path: &Path,
) -> Result<()> {
    let columns = columns(split, prediction);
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
