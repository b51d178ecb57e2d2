//! Perturbed copies of histories, and a model's predictions for them.

use std::ops::Range;

use anyhow::Result;

use super::after_values::AfterValues;
use crate::dataset::{Prediction, Split, StringTable};

/// Predicts a perturbed split, given each row's index in the original split.
pub type PredictFn<'a> = &'a dyn Fn(Split) -> Result<Prediction>;

/// New names count up from here, so that they parse as 32-bit integers if the real ones do.
const FIRST_NEW_NAME: usize = 1_900_000_000;

/// A copy of the start of one history. Rows are indices into the original split.
#[derive(Clone)]
pub struct Variant {
    pub rows: Range<usize>,
    /// The rows whose answers are changed, in ascending order.
    pub changed: Vec<usize>,
}

impl Variant {
    pub fn unchanged(rows: Range<usize>) -> Self {
        Self { rows, changed: Vec::new() }
    }

    pub fn with_changed(&self, changed: impl IntoIterator<Item = usize>) -> Self {
        Self { rows: self.rows.clone(), changed: changed.into_iter().collect() }
    }

    /// The scored rows that no changed answer precedes, whose predictions must not move.
    pub fn checked_rows(&self, split: &Split) -> impl Iterator<Item = usize> {
        let end = self.changed.first().map_or(self.rows.end, |first| first + 1);
        (self.rows.start..end).filter(|&row| split.is_target(row))
    }
}

/// What the copies in one call are named. Equal indices get equal names in every call.
#[derive(Clone, Copy)]
pub enum LearnerNaming {
    /// Their learners' names, so no learner may be copied twice.
    Real,
    New,
    /// Names of the split's learners, for a program that accepts no others.
    Swapped,
}

/// A model, and the split that variants are copied from.
#[derive(Clone, Copy)]
pub struct AuditTarget<'a> {
    pub split: &'a Split,
    pub predict: PredictFn<'a>,
    pub naming: LearnerNaming,
}

impl AuditTarget<'_> {
    /// How many variants fit in one call.
    pub fn names_available(&self) -> usize {
        match self.naming {
            LearnerNaming::Real | LearnerNaming::Swapped => self.split.learners.len(),
            LearnerNaming::New => usize::MAX,
        }
    }

    pub fn predict(&self, variants: &[Variant]) -> Result<Vec<Outputs>> {
        self.predict_edited(variants, |_| ())
    }

    /// Predicts the variants after `edit` has changed the split that holds them.
    pub fn predict_edited(
        &self,
        variants: &[Variant],
        edit: impl Fn(&mut Split),
    ) -> Result<Vec<Outputs>> {
        let mut outputs = Vec::new();
        for variants in variants.chunks(self.names_available()) {
            let mut copies = self.copy(variants);
            edit(&mut copies);
            let histories = Vec::from_iter(copies.histories().map(|history| history.rows));
            let (width, picks) = (copies.layout.width, copies.columns.label.to_vec());
            let prediction = (self.predict)(copies)?;
            outputs.extend(variants.iter().zip(histories).map(|(variant, rows)| {
                Outputs::new(variant.rows.start, &prediction, &picks, rows, width)
            }));
        }
        Ok(outputs)
    }

    /// The part of a prediction for the whole split that covers `variant`.
    pub fn outputs_in(&self, prediction: &Prediction, variant: &Variant) -> Outputs {
        let Split { columns, layout, .. } = self.split;
        let rows = variant.rows.clone();
        Outputs::new(rows.start, prediction, &columns.label, rows, layout.width)
    }

    /// A row as the user knows it.
    pub fn describe(&self, row: usize) -> String {
        let learner = self.split.learners.get(self.split.learner_of(row));
        format!("learner {learner} at position {}", self.split.columns.position[row])
    }

    /// A split of the variants.
    fn copy(&self, variants: &[Variant]) -> Split {
        let prefix =
            |Variant { rows, .. }: &Variant| (self.split.learner_of(rows.start), rows.len());
        let (mut copies, _) = self.split.excerpt(&Vec::from_iter(variants.iter().map(prefix)));
        let after = AfterValues::of(self.split);
        for (index, variant) in variants.iter().enumerate() {
            let start = copies.history(index).rows.start;
            for row in &variant.changed {
                change_answer(&mut copies, start + row - variant.rows.start, &after);
            }
        }
        copies.learners = self.names(&copies.learners);
        copies
    }

    fn names(&self, real: &StringTable) -> StringTable {
        let learners = &self.split.learners;
        let prefix = learners.get(0).trim_end_matches(|letter: char| letter.is_ascii_digit());
        let name = |index| match self.naming {
            LearnerNaming::Real => real.get(index).to_owned(),
            LearnerNaming::New => format!("{prefix}{}", FIRST_NEW_NAME + index),
            LearnerNaming::Swapped => learners.get(index).to_owned(),
        };
        (0..real.len()).map(name).collect()
    }
}

/// Changes all that is known of a row only after its answer: a right answer becomes wrong, and a
/// wrong one right. Every copy of a row is changed in the same way.
fn change_answer(split: &mut Split, row: usize, after: &AfterValues) {
    split.flip_answer(row);
    after.apply(split, row);
}

/// The predictions for one variant, indexed by the rows of the original split.
pub struct Outputs {
    first_row: usize,
    p_correct: Vec<f32>,
    p_options: Vec<f32>,
    picks: Vec<u16>,
}

impl Outputs {
    fn new(
        first_row: usize,
        prediction: &Prediction,
        picks: &[u16],
        rows: Range<usize>,
        width: usize,
    ) -> Self {
        let p_options = prediction.p_options.get(rows.start * width..rows.end * width);
        Self {
            first_row,
            p_correct: prediction.p_correct[rows.clone()].into(),
            p_options: p_options.unwrap_or_default().into(),
            picks: picks.get(rows).unwrap_or_default().into(),
        }
    }

    pub fn p_correct(&self, row: usize) -> f32 {
        self.p_correct[row - self.first_row]
    }

    /// The largest difference between the two predictions' probabilities for a row.
    pub fn distance(&self, other: &Self, row: usize) -> f32 {
        let options = self.p_options(row).iter().zip(other.p_options(row));
        let correct = (self.p_correct(row) - other.p_correct(row)).abs();
        options.map(|(left, right)| (left - right).abs()).fold(correct, f32::max)
    }

    /// How far a row's prediction moves towards a right answer, and away from the wrong pick,
    /// between a variant in which the answer is wrong and one in which it is right.
    fn rise(wrong: &Self, right: &Self, row: usize) -> f32 {
        let p_pick = |outputs: &Self| {
            let pick = *wrong.picks.get(row - wrong.first_row)?;
            outputs.p_options(row).get(usize::from(pick)).copied()
        };
        let fall = p_pick(wrong).zip(p_pick(right)).map_or(0.0, |(before, after)| before - after);
        right.p_correct(row) - wrong.p_correct(row) + fall
    }

    /// How far a row's prediction moves towards "right" in `changed`, where its answer has become
    /// `correct`.
    pub fn movement(&self, changed: &Self, row: usize, correct: bool) -> f32 {
        if correct { Self::rise(self, changed, row) } else { -Self::rise(changed, self, row) }
    }

    fn p_options(&self, row: usize) -> &[f32] {
        let width = self.p_options.len() / self.p_correct.len();
        &self.p_options[(row - self.first_row) * width..][..width]
    }
}

/// How far the prediction for one row of one variant moved.
#[derive(Clone, Copy)]
pub struct Shift {
    pub size: f32,
    pub variant: usize,
    pub row: usize,
}

impl Shift {
    /// The largest shift between two predictions, among the checked rows of `variants`.
    pub fn largest(split: &Split, variants: &[Variant], [left, right]: [&[Outputs]; 2]) -> Self {
        let shifts = variants.iter().enumerate().flat_map(|(variant, copy)| {
            let size = move |row| left[variant].distance(&right[variant], row);
            copy.checked_rows(split).map(move |row| Self { size: size(row), variant, row })
        });
        shifts.max_by(|a, b| a.size.total_cmp(&b.size)).expect("a variant has a scored row")
    }
}
