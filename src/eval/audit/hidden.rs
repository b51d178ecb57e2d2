//! Tests that no hidden answer moves a prediction under `eval.observed`.

use anyhow::Result;

use super::budget::RowBudget;
use super::outcome::AuditOutcome;
use super::thresholds::MAX_NOISE;
use crate::dataset::{Prediction, Split};
use crate::rng::stable_hash;

/// The most candidates that are kept of one history.
const MAX_CANDIDATES: usize = 50;

/// Predicts a sample of `hidden`, whose candidates all hold a right answer as a placeholder, and
/// then the same sample with wrong answers in their place. The second argument of `predict` is
/// each row's index in `hidden`.
pub fn audit_hidden(
    hidden: &Split,
    RowBudget(budget): RowBudget,
    predict: &dyn Fn(Split) -> Result<Prediction>,
) -> Result<AuditOutcome> {
    let mut learners = Vec::from_iter(0..hidden.learners.len());
    learners.sort_by_key(|&learner| stable_hash("audit", hidden.learners.get(learner)));
    let (mut prefixes, mut rows) = (Vec::new(), 0);
    for learner in learners {
        let history = hidden.history(learner);
        let length = history.answered_before(history.rows.end).count() + MAX_CANDIDATES;
        prefixes.push((learner, length));
        rows += length.min(history.rows.len());
        if rows >= budget {
            break;
        }
    }
    let ((sample, source), (mut changed, _)) =
        (hidden.excerpt(&prefixes), hidden.excerpt(&prefixes));
    let candidates = Vec::from_iter(sample.targets());
    candidates.iter().for_each(|&row| answer_wrongly(&mut changed, row));
    let (before, after) = (predict(sample)?, predict(changed)?);

    let shift = |row: usize| {
        let of_column = |before: &[f32], after: &[f32]| {
            let width = before.len() / source.len();
            let pairs = before.iter().zip(after).skip(row * width).take(width);
            pairs.map(|(before, after)| (before - after).abs()).fold(0.0, f32::max)
        };
        of_column(&before.p_correct, &after.p_correct)
            .max(of_column(&before.p_options, &after.p_options))
    };
    let shifts = candidates.into_iter().map(|row| (shift(row), source[row] as usize));
    let (largest_shift, row) = shifts.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    let leak = (largest_shift > MAX_NOISE).then(|| {
        format!(
            "a prediction for learner {} moved by {largest_shift:.3} when the answers that \
             `eval.observed` hides changed",
            hidden.learners.get(hidden.learner_of(row))
        )
    });
    Ok(AuditOutcome { leak, largest_shift })
}

fn answer_wrongly(split: &mut Split, row: usize) {
    split.flip_answer(row);
    let width = split.layout.after.len();
    split.columns.after.to_mut()[row * width..][..width].fill(1.0);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Fraction;
    use crate::dataset::{Columns, Layout, Vocabulary};

    #[test]
    fn a_model_that_reads_a_candidate_as_an_answer_is_caught() {
        let mut split = Split {
            layout: Layout::default(),
            learners: ["ann"].into_iter().collect(),
            ends: vec![4].into(),
            columns: Columns {
                position: vec![0, 1, 2, 3].into(),
                concept: vec![0; 4].into(),
                target: vec![1; 4].into(),
                correct: vec![1, 0, 0, 1].into(),
                ..Columns::default()
            },
            sets: Default::default(),
            known: Vocabulary::default().sizes(),
        };
        crate::eval::hide_answers(&mut split, Fraction(0.5));
        let repeats_last_answer = |skips_candidates: bool| {
            let predict = |split: Split| {
                let last =
                    |row| (0..row).rfind(|&row| !(skips_candidates && split.is_candidate(row)));
                let p = |row| last(row).map_or(0.5, |last| split.columns.correct[last].into());
                Ok(Prediction::binary((0..split.rows()).map(p).collect()))
            };
            audit_hidden(&split, RowBudget::minimal(&split), &predict).unwrap().leak
        };
        assert_eq!(repeats_last_answer(true), None);
        assert!(repeats_last_answer(false).unwrap().contains("learner ann moved by 1.000"));
    }
}
