//! Finds a `time` column that seems to hold when each question was answered, not when it was shown.
//!
//! Right and wrong answers take different times. A row's response time is part of the pause after
//! it if `time` is when questions were shown, and otherwise of the pause before it, which models see.

use ndarray::Array1;

use crate::dataset::Split;

/// Only this many of the first rows are examined.
const MAX_ROWS: usize = 200_000;
/// A longer pause, in seconds, is a break in which the learner may really forget.
const MAX_PAUSE: f64 = 300.0;
/// How far the first correlation must exceed the second, and by how many standard errors.
const MIN_EXCESS: f64 = 0.05;
const MIN_STANDARD_ERRORS: f64 = 5.0;

/// A warning if answers correlate more with the pause before them than with the pause after them.
pub fn warning(train: &Split) -> Option<String> {
    let log_pause_before = |row: usize| {
        let pause = train.question(row).time? - train.question(row - 1).time?;
        let is_same_learner = train.learner_of(row) == train.learner_of(row - 1);
        (is_same_learner && (0.0..=MAX_PAUSE).contains(&pause)).then(|| pause.ln_1p())
    };
    let observation = |row: usize| {
        let correct = f64::from(train.answer(row).correct);
        Some((correct, log_pause_before(row)?, log_pause_before(row + 1)?))
    };
    let rows = 1..train.rows().min(MAX_ROWS) - 1;
    let (correct, before, after): (Vec<_>, Vec<_>, Vec<_>) = rows.filter_map(observation).collect();
    let min_excess = MIN_EXCESS.max(MIN_STANDARD_ERRORS / (correct.len() as f64).sqrt());

    let correct = standardised(correct)?;
    let correlation = |pauses| Some((&correct * standardised(pauses)?).mean()?.abs());
    let (before, after) = (correlation(before)?, correlation(after)?);
    (before - after > min_excess).then(|| {
        format!(
            "`time` seems to be when each question was answered: an answer correlates more with the \
             pause before it ({before:.2}) than with the pause after it ({after:.2}). Models then see \
             how long the answer took, which inflates the scores: subtract the response time, or map \
             the column as data.columns.order instead"
        )
    })
}

/// `None` if there are no values, or all are equal.
fn standardised(values: Vec<f64>) -> Option<Array1<f64>> {
    let values = Array1::from(values);
    let (mean, std_dev) = (values.mean()?, values.std(0.0));
    (std_dev > 1e-9).then(|| (values - mean) / std_dev)
}
