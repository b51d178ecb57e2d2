//! Writes predictions as users read them.

use std::path::Path;

use anyhow::Result;

use super::output::{self, Values};
use crate::dataset::{Prediction, Split};

/// Writes the given rows as CSV if the file's name ends so, and otherwise as parquet.
pub fn write_predictions(
    split: &Split,
    prediction: &Prediction,
    rows: &[usize],
    path: &Path,
) -> Result<()> {
    let own = &split.columns;
    let mut columns = Vec::from(Values::identity(split));
    columns.push(("p_correct", Values::Float(Box::new(|row| prediction.p_correct[row]))));
    columns.push(("correct", Values::integers(&own.correct)));
    if !prediction.p_options.is_empty() {
        let options = |row| prediction.options(split, row).unwrap_or_default();
        columns.push(("p_options", Values::Floats(Box::new(options))));
    }
    if split.has_options() {
        columns
            .extend([("label", Values::integers(&own.label)), ("key", Values::integers(&own.key))]);
    }
    output::write(split, &columns, rows, path)
}
