//! Tests a trained model for leaks, by changing what it must not depend on.
//!
//! A sample of held-out learners is predicted again with later answers changed, with later rows
//! cut off, and with the other learners changed or gone. No earlier prediction may move.

use anyhow::Result;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use serde::{Deserialize, Serialize};

use crate::dataset::{Prediction, Split};
use crate::rng::{self, Rng};

const TOLERANCE: f32 = 1e-5;
const LEARNERS: usize = 16;
/// How many of its own rows a sampled history keeps: enough to cross a network's windows.
const LONGEST: usize = 320;
/// How many positions are tried in each history.
const ROUNDS: usize = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AuditOutcome {
    #[serde(rename = "causal")]
    Passed,
    /// Says which prediction moved, and why.
    Leaks(String),
}

/// Predicts an altered split. It is told which row of the original each of its rows was.
pub type Predict<'a> = &'a dyn Fn(Split, &[u32]) -> Result<Prediction>;

/// A sampled learner, and how many rows of theirs are kept.
type Prefix = (usize, usize);

/// Audits the model that gave `original` for `split`.
pub fn audit(split: &Split, original: &Prediction, predict: Predict) -> Result<AuditOutcome> {
    let finding = probe(split, original, predict)?;
    if finding != AuditOutcome::Passed {
        let sample = sample(split, &mut rng::stream("audit", 0));
        let once = || {
            let (excerpt, source) = split.excerpt(&sample);
            predict(excerpt, &source)
        };
        let (first, second) = (once()?, once()?);
        let moved = |row| distance(&first, row, &second, row, split.layout.width) > TOLERANCE;
        if (0..first.p_correct.len()).any(moved) {
            let problem = "it predicts the same rows differently each time, so a leak cannot be \
                           ruled out; seed it, and turn dropout off";
            return Ok(AuditOutcome::Leaks(problem.into()));
        }
    }
    Ok(finding)
}

fn probe(split: &Split, original: &Prediction, predict: Predict) -> Result<AuditOutcome> {
    let rng = &mut rng::stream("audit", 0);
    let sample = sample(split, rng);
    let (excerpt, source) = split.excerpt(&sample);
    let baseline = predict(split.excerpt(&sample).0, &source)?;
    // Where each sampled learner's rows start, in the excerpt and in the whole split.
    let starts =
        |split: &Split| split.histories().map(|history| history.rows.start).collect::<Vec<_>>();
    let own_starts = starts(&excerpt);
    let moved = |other: &Prediction, other_starts: &[usize], lengths: &[usize], cause: &str| {
        let pairs = own_starts.iter().zip(other_starts).zip(lengths);
        let rows = pairs.flat_map(|((own, other), &length)| (*own..).zip(*other..).take(length));
        rows.filter(|&(own, _)| excerpt.is_target(own)).find_map(|(own, row)| {
            let shift = distance(&baseline, own, other, row, split.layout.width);
            (shift.is_nan() || shift > TOLERANCE).then(|| {
                let learner = excerpt.learners.get(excerpt.learner_of(own));
                let position = excerpt.columns.position[own];
                AuditOutcome::Leaks(format!(
                    "the prediction for learner {learner} at position {position} moved by \
                     {shift:.1e} when {cause}"
                ))
            })
        })
    };

    for _ in 0..ROUNDS {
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
            history.rows.skip(length - 1).for_each(|row| flip(&mut changed, row, rng));
        }
        let cause = "its own answer, or later ones, were changed";
        if let Some(leak) = moved(&predict(changed, &source)?, &own_starts, &lengths, cause) {
            return Ok(leak);
        }

        let prefixes: Vec<Prefix> =
            sample.iter().map(|prefix| prefix.0).zip(lengths.clone()).collect();
        let (cut, cut_source) = split.excerpt(&prefixes);
        let (cut_starts, cause) = (starts(&cut), "later questions were cut off");
        if let Some(leak) = moved(&predict(cut, &cut_source)?, &cut_starts, &lengths, cause) {
            return Ok(leak);
        }
    }

    let mut lengths: Vec<usize> = sample.iter().map(|prefix| prefix.1).collect();
    let whole_starts: Vec<usize> =
        sample.iter().map(|prefix| split.history(prefix.0).rows.start).collect();
    if let Some(leak) = moved(original, &whole_starts, &lengths, "the other learners were removed")
    {
        return Ok(leak);
    }

    let mut changed = split.excerpt(&sample).0;
    for (history, length) in excerpt.histories().zip(&mut lengths).step_by(2) {
        history.rows.for_each(|row| flip(&mut changed, row, rng));
        *length = 0;
    }
    let cause = "other learners' answers were changed";
    Ok(moved(&predict(changed, &source)?, &own_starts, &lengths, cause)
        .unwrap_or(AuditOutcome::Passed))
}

/// The longest history, and others at random.
fn sample(split: &Split, rng: &mut Rng) -> Vec<Prefix> {
    let length = |learner: usize| split.history(learner).rows.len();
    let mut learners: Vec<usize> = (0..split.learners.len()).collect();
    learners.shuffle(rng);
    let longest = (0..learners.len()).max_by_key(|&index| length(learners[index]));
    learners.swap(0, longest.expect("a split has learners"));
    // A single answer has no later rows to test with.
    learners.sort_by_key(|&learner| length(learner) < 2);
    let prefix = |learner: usize| {
        let context = split.history(learner).rows.take_while(|&row| !split.is_target(row)).count();
        (learner, length(learner).min(context + LONGEST))
    };
    learners.into_iter().take(LEARNERS).map(prefix).collect()
}

/// Makes a right answer wrong, or a wrong one right.
fn flip(split: &mut Split, row: usize, rng: &mut Rng) {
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
