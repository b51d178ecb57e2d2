//! Writes the prediction files of a results folder and of `cb predict`.

use std::path::Path;

use anyhow::Result;

use super::writer::{self, OutputColumn};
use crate::dataset::{ABSENT, Column, Prediction, Split, Vocabulary};

/// Writes the given rows as CSV if the extension is `.csv`, and otherwise as parquet. Candidates
/// are written in the order of their file.
pub fn write_predictions(
    split_folder: &Path,
    source_rows: &Path,
    prediction: &Prediction,
    rows: &[usize],
    path: &Path,
) -> Result<()> {
    let (split, names) = (&Split::open(split_folder)?, Vocabulary::open(split_folder)?);
    let (source, source_rows) = (&split.columns, Column::<u32>::open(source_rows)?);
    let mut columns = Vec::from(OutputColumn::row_keys(split));
    columns.push(("p_correct", OutputColumn::Float(Box::new(|row| prediction.p_correct[row]))));
    let has_answers = !split.layout.candidates;
    columns.extend(has_answers.then(|| ("correct", OutputColumn::integers(&source.correct))));
    if !prediction.p_options.is_empty() {
        let options = |row| prediction.options(split, row).unwrap_or_default();
        columns.push(("p_options", OutputColumn::Floats(Box::new(options))));
    }
    if split.has_options() {
        columns.extend(has_answers.then(|| ("label", OutputColumn::integers(&source.label))));
        columns.push(("key", OutputColumn::integers(&source.key)));
    }
    columns.extend(OutputColumn::question_names(split, &names));
    let source_row = |row: usize| (source_rows[row] != ABSENT).then(|| source_rows[row].into());
    columns.push(("row", OutputColumn::Long(Box::new(source_row))));
    let mut rows = rows.to_vec();
    if !has_answers {
        rows.sort_by_key(|&row| source_rows[row]);
    }
    writer::write(split, &columns, &rows, path)
}
