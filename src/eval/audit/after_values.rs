//! The values that a changed answer gets in the columns known only after the answer.

use crate::dataset::Split;

/// Each column's value for a wrong and for a right answer.
///
/// They are the two ends of the column's range, so a change crosses any threshold that a model
/// applies. Each outcome gets the end that its own mean is nearer to, so a leak through the column
/// moves the prediction with the answer, as a leak of the answer itself does.
pub struct AfterValues(Vec<[f32; 2]>);

impl AfterValues {
    pub fn of(split: &Split) -> Self {
        Self((0..split.layout.after.len()).map(|column| extremes(split, column)).collect())
    }

    /// Gives a row the values that go with its answer.
    pub fn apply(&self, split: &mut Split, row: usize) {
        let outcome = usize::from(split.answer(row).correct);
        for (column, values) in self.0.iter().enumerate() {
            split.columns.after.to_mut()[row * self.0.len() + column] = values[outcome];
        }
    }
}

fn extremes(split: &Split, column: usize) -> [f32; 2] {
    let (mut low, mut high, mut totals) = (f32::NAN, f32::NAN, [(0.0, 0.0); 2]);
    let answers = (0..split.rows()).map(|row| split.answer(row));
    for answer in answers.filter(|answer| !answer.after[column].is_nan()) {
        let (value, (sum, count)) =
            (answer.after[column], &mut totals[usize::from(answer.correct)]);
        (low, high) = (low.min(value), high.max(value));
        (*sum, *count) = (*sum + f64::from(value), *count + 1.0);
    }
    let [wrong, right] = totals.map(|(sum, count)| sum / count);
    if wrong > right { [high, low] } else { [low, high] }
}
