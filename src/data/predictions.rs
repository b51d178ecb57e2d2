//! Writes predictions as the parquet file that users read.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::types::Float32Type;
use arrow_array::{ArrayRef, Float32Array, Int32Array, ListArray, StringArray};

use super::file::ParquetWriter;
use crate::quiz::{Prediction, Split};

pub fn write_predictions(
    split: &Split,
    prediction: &Prediction,
    rows: &[usize],
    path: &Path,
) -> Result<()> {
    let columns = &split.columns;
    let mut file = ParquetWriter::new(path.to_owned(), !columns.truth.is_empty());
    for rows in rows.chunks(1 << 16) {
        let rows = || rows.iter().copied();
        let integers = |value: &dyn Fn(usize) -> i32| -> ArrayRef {
            Arc::new(Int32Array::from_iter_values(rows().map(value)))
        };
        let learners = rows().map(|row| split.learners.get(split.learner_of(row)));
        let mut batch: Vec<(&str, ArrayRef)> = vec![
            ("learner", Arc::new(StringArray::from_iter_values(learners))),
            ("position", integers(&|row| columns.position[row] as i32)),
            (
                "p_correct",
                Arc::new(Float32Array::from_iter_values(
                    rows().map(|row| prediction.p_correct[row]),
                )),
            ),
            ("correct", integers(&|row| columns.correct[row].into())),
        ];
        if !prediction.p_options.is_empty() {
            let lists =
                rows().map(|row| Some(prediction.options(split, row)?.iter().copied().map(Some)));
            batch.push((
                "p_options",
                Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>(lists)),
            ));
        }
        if split.has_options() {
            batch.push(("label", integers(&|row| columns.label[row].into())));
            batch.push(("key", integers(&|row| columns.key[row].into())));
        }
        file.write(batch)?;
    }
    file.finish()
}
