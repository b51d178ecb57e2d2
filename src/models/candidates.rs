//! Scores candidates with a model that reads only finished histories.

use anyhow::Result;

use super::api::{ModelInput, Predictor};
use crate::dataset::{Column, Prediction, Split};

/// About how many rows are copied for one call to the model.
const ROWS_PER_CALL: usize = 250_000;
/// The largest difference between two predictions of one question that rounding explains.
const TOLERANCE: f32 = 1e-5;

/// Predicts each candidate of `data` as the last row of a copy of its history.
///
/// With `reads_names`, the model tells histories apart by their learners' names, so the copies are
/// renamed. If that changes its predictions, each call holds one candidate of each learner instead.
pub fn predict_in_copies(
    predictor: &dyn Predictor,
    data: &ModelInput,
    reads_names: bool,
) -> Result<Prediction> {
    let (copies, split) = (Copies { predictor, data }, &data.split);
    let all = Vec::from_iter(split.targets());
    let by_learner = Vec::from_iter(split.by_learner(&all).map(|(_, rows)| rows));
    let round =
        |index| Vec::from_iter(by_learner.iter().filter_map(|rows| rows.get(index).copied()));

    let renames = reads_names && all.len() > by_learner.len() && copies.ignores_names(&round(0))?;
    let rounds = match reads_names && !renames {
        true => (0..).map(round).take_while(|rows| !rows.is_empty()).collect(),
        false => vec![all.clone()],
    };
    let mut prediction = Prediction::default();
    for candidates in rounds.iter().flat_map(|rows| calls(split, rows)) {
        let Prediction { p_correct, p_options, concept_rank } =
            copies.predict(candidates, renames)?;
        scatter(&p_correct, candidates, split.rows(), &mut prediction.p_correct);
        scatter(&p_options, candidates, split.rows(), &mut prediction.p_options);
        scatter(&concept_rank, candidates, split.rows(), &mut prediction.concept_rank);
    }
    Ok(prediction)
}

struct Copies<'a> {
    predictor: &'a dyn Predictor,
    data: &'a ModelInput,
}

impl Copies<'_> {
    /// A prediction with a row for each of the `candidates`.
    fn predict(&self, candidates: &[usize], renames: bool) -> Result<Prediction> {
        let ModelInput { split, features, .. } = self.data;
        let (mut copies, source) = split.select(candidates.iter().map(|&row| {
            let learner = split.learner_of(row);
            (learner, split.history(learner).answered_before(row).chain([row]))
        }));
        copies.layout.candidates = false;
        if renames {
            copies.learners = (0..candidates.len()).map(|index| index.to_string()).collect();
        }
        let last_rows = Vec::from_iter(copies.ends.iter().map(|end| end - 1));
        let input = self.data.with_rows(features.as_ref().map(|it| it.gather(&source)), copies);
        let prediction = self.predictor.predict(&input)?;
        prediction.validate(&input.split)?;
        Ok(Prediction {
            p_correct: prediction.p_correct.gather(&last_rows, source.len()),
            p_options: prediction.p_options.gather(&last_rows, source.len()),
            concept_rank: prediction.concept_rank.gather(&last_rows, source.len()),
        })
    }

    /// Whether the first of `candidates`, each of another learner, get the same under new names.
    fn ignores_names(&self, candidates: &[usize]) -> Result<bool> {
        let sample = calls(&self.data.split, candidates).next().unwrap_or_default();
        let named = self.predict(sample, false)?;
        let is_close =
            |a: &[f32], b: &[f32]| a.iter().zip(b).all(|(a, b)| (a - b).abs() < TOLERANCE);
        // A program may accept only the names that it knows.
        Ok(self.predict(sample, true).is_ok_and(|renamed| {
            is_close(&named.p_correct, &renamed.p_correct)
                && is_close(&named.p_options, &renamed.p_options)
        }))
    }
}

/// Divides the candidates into groups whose copies have about [`ROWS_PER_CALL`] rows.
fn calls<'a>(split: &'a Split, candidates: &'a [usize]) -> impl Iterator<Item = &'a [usize]> {
    let mut copied = 0;
    candidates.chunk_by(move |&row, _| {
        copied += split.columns.position[row] as usize + 1;
        let has_room = copied < ROWS_PER_CALL;
        copied *= usize::from(has_room);
        has_room
    })
}

/// Writes the values of each of `rows` into a column of `total` rows, which starts as zeros.
fn scatter<T: bytemuck::Pod>(values: &[T], rows: &[usize], total: usize, column: &mut Column<T>) {
    let (width, column) = (values.len() / rows.len(), column.to_mut());
    column.resize(total * width, T::zeroed());
    for (index, row) in rows.iter().enumerate() {
        column[row * width..][..width].copy_from_slice(&values[index * width..][..width]);
    }
}
