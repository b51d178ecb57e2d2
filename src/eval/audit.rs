//! Tests a trained model for leakage by perturbing inputs that it must not depend on.
//!
//! A sample of held-out learners is predicted again with later answers flipped, with histories
//! truncated, and with other learners changed or removed. No earlier prediction may change.

use anyhow::Result;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use serde::{Deserialize, Serialize};

use crate::dataset::{Prediction, Split};
use crate::rng::{self, Rng};

const TOLERANCE: f32 = 1e-5;
const SAMPLED_LEARNERS: usize = 16;
/// The most rows kept of a history after its context: enough to span a network's windows.
const MAX_TARGET_ROWS: usize = 320;
/// How many positions are tried in each history.
const POSITIONS_PER_HISTORY: usize = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AuditOutcome {
    #[serde(rename = "causal")]
    Passed,
    /// Describes which prediction changed, and under which perturbation.
    Leaks(String),
}

/// Predicts a perturbed split, given each row's index in the original split.
pub type PredictFn<'a> = &'a dyn Fn(Split, &[u32]) -> Result<Prediction>;

/// A sampled learner, and the number of their rows that are kept.
type HistoryPrefix = (usize, usize);

/// Audits the model that gave `original` for `split`.
pub fn audit(split: &Split, original: &Prediction, predict: PredictFn) -> Result<AuditOutcome> {
    let outcome = find_leak(split, original, predict)?;
    if outcome != AuditOutcome::Passed {
        let sample = sample(split, &mut rng::stream("audit", 0));
        let predict_sample = || {
            let (excerpt, source) = split.excerpt(&sample);
            predict(excerpt, &source)
        };
        let (first, second) = (predict_sample()?, predict_sample()?);
        let differs = |row| distance(&first, row, &second, row, split.layout.width) > TOLERANCE;
        if (0..first.p_correct.len()).any(differs) {
            let problem = "it predicts the same rows differently each time, so a leak cannot be \
                           ruled out; seed it, and turn dropout off";
            return Ok(AuditOutcome::Leaks(problem.into()));
        }
    }
    Ok(outcome)
}

fn find_leak(split: &Split, original: &Prediction, predict: PredictFn) -> Result<AuditOutcome> {
    let rng = &mut rng::stream("audit", 0);
    let sample = sample(split, rng);
    let (excerpt, source) = split.excerpt(&sample);
    let baseline = predict(split.excerpt(&sample).0, &source)?;
    // Where each sampled learner's rows start, in the excerpt and in the whole split.
    let starts =
        |split: &Split| split.histories().map(|history| history.rows.start).collect::<Vec<_>>();
    let excerpt_starts = starts(&excerpt);
    let check = |other: &Prediction, other_starts: &[usize], lengths: &[usize], cause: &str| {
        let pairs = excerpt_starts.iter().zip(other_starts).zip(lengths);
        let rows = pairs.flat_map(|((excerpt_row, other), &length)| {
            (*excerpt_row..).zip(*other..).take(length)
        });
        rows.filter(|&(excerpt_row, _)| excerpt.is_target(excerpt_row)).find_map(
            |(excerpt_row, row)| {
                let shift = distance(&baseline, excerpt_row, other, row, split.layout.width);
                (shift.is_nan() || shift > TOLERANCE).then(|| {
                    let learner = excerpt.learners.get(excerpt.learner_of(excerpt_row));
                    let position = excerpt.columns.position[excerpt_row];
                    AuditOutcome::Leaks(format!(
                        "the prediction for learner {learner} at position {position} moved by \
                     {shift:.1e} when {cause}"
                    ))
                })
            },
        )
    };

    for _ in 0..POSITIONS_PER_HISTORY {
        // Each learner's prefix ends with the row under test.
        let lengths: Vec<usize> = (excerpt.histories())
            .map(|history| {
                let targets: Vec<usize> =
                    history.rows.clone().filter(|&row| excerpt.is_target(row)).collect();
                targets.choose(rng).expect("a history has a target") - history.rows.start + 1
            })
            .collect();

        let mut changed = split.excerpt(&sample).0;
        for (history, length) in excerpt.histories().zip(&lengths) {
            history.rows.skip(length - 1).for_each(|row| flip_answer(&mut changed, row, rng));
        }
        let cause = "its own answer, or later ones, were changed";
        if let Some(leak) = check(&predict(changed, &source)?, &excerpt_starts, &lengths, cause) {
            return Ok(leak);
        }

        let prefixes: Vec<HistoryPrefix> =
            sample.iter().map(|prefix| prefix.0).zip(lengths.clone()).collect();
        let (truncated, truncated_source) = split.excerpt(&prefixes);
        let (truncated_starts, cause) = (starts(&truncated), "later questions were removed");
        if let Some(leak) =
            check(&predict(truncated, &truncated_source)?, &truncated_starts, &lengths, cause)
        {
            return Ok(leak);
        }
    }

    let mut lengths: Vec<usize> = sample.iter().map(|prefix| prefix.1).collect();
    let split_starts: Vec<usize> =
        sample.iter().map(|prefix| split.history(prefix.0).rows.start).collect();
    if let Some(leak) = check(original, &split_starts, &lengths, "the other learners were removed")
    {
        return Ok(leak);
    }

    let mut changed = split.excerpt(&sample).0;
    for (history, length) in excerpt.histories().zip(&mut lengths).step_by(2) {
        history.rows.for_each(|row| flip_answer(&mut changed, row, rng));
        *length = 0;
    }
    let cause = "other learners' answers were changed";
    Ok(check(&predict(changed, &source)?, &excerpt_starts, &lengths, cause)
        .unwrap_or(AuditOutcome::Passed))
}

/// Samples the learner with the longest history, and others at random.
fn sample(split: &Split, rng: &mut Rng) -> Vec<HistoryPrefix> {
    let length = |learner: usize| split.history(learner).rows.len();
    let mut learners: Vec<usize> = (0..split.learners.len()).collect();
    learners.shuffle(rng);
    let longest = (0..learners.len()).max_by_key(|&index| length(learners[index]));
    learners.swap(0, longest.expect("a split has learners"));
    // A single answer has no later rows to test with.
    learners.sort_by_key(|&learner| length(learner) < 2);
    let prefix = |learner: usize| {
        let context = split.history(learner).rows.take_while(|&row| !split.is_target(row)).count();
        (learner, length(learner).min(context + MAX_TARGET_ROWS))
    };
    learners.into_iter().take(SAMPLED_LEARNERS).map(prefix).collect()
}

/// Makes a correct answer incorrect, or the reverse.
fn flip_answer(split: &mut Split, row: usize, rng: &mut Rng) {
    let (question, correct) = (split.question(row), split.answer(row).correct);
    if let options @ 2.. = question.options.len() {
        let offset = if correct { rng.random_range(1..options) } else { 0 };
        split.columns.label.to_mut()[row] = ((question.key + offset) % options) as u16;
    }
    split.columns.correct.to_mut()[row] = u8::from(!correct);
}

/// The largest difference between the probabilities of two rows; NaN if any is.
fn distance(
    left: &Prediction,
    left_row: usize,
    right: &Prediction,
    right_row: usize,
    width: usize,
) -> f32 {
    fn values(prediction: &Prediction, row: usize, width: usize) -> impl Iterator<Item = &f32> {
        let options = prediction.p_options.get(row * width..(row + 1) * width).unwrap_or_default();
        options.iter().chain([&prediction.p_correct[row]])
    }
    let pairs = values(left, left_row, width).zip(values(right, right_row, width));
    pairs.map(|(left, right)| (left - right).abs()).max_by(f32::total_cmp).unwrap_or(0.0)
}
