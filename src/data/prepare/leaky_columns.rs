//! Finds additional columns that seem to have been recorded after the answer.
//!
//! A small logistic model predicts each training row from its learner, concept, item and previous
//! answer. A column is suspect if adding its value lowers that model's log loss much further than
//! adding the previous row's value does. A learner's grade or a position tells as much from either
//! row, and a question's difficulty adds little to its item.

use std::iter::zip;

use rustc_hash::FxHashMap;

use crate::dataset::{ABSENT, Split};

/// Only this many of the first rows are examined.
const MAX_ROWS: usize = 200_000;
/// The number of quantile bins of a numeric column.
const BINS: usize = 16;
/// The least fall in the total log loss, in nats, that is not put down to chance.
const MIN_EVIDENCE: f64 = 12.0;
/// The share of the log loss that a suspect column removes. It is more than a question's difficulty
/// usually does.
const LARGE_GAIN: f64 = 0.3;
/// The same, where the items are answered often enough to account for difficulty.
const GAIN_BEYOND_ITEMS: f64 = 0.1;
const MIN_ANSWERS_PER_ITEM: usize = 10;
/// The same, where some values are almost never seen with a right answer, as with hints.
const GAIN_WITH_CERTAIN_ERRORS: f64 = 0.05;

/// A categorical variable: each row's level.
type Factor = Vec<u32>;

/// A warning for each suspect column of the training split.
pub fn warnings(train: &Split) -> Vec<String> {
    let (layout, columns) = (&train.layout, &train.columns);
    if layout.tags.is_empty() && layout.numbers.is_empty() {
        return Vec::new();
    }
    let sample = Sample::new(train);
    let tags = (0..layout.tags.len()).map(|at| sample.column(&columns.tags, at, layout.tags.len()));
    let numbers = (0..layout.numbers.len())
        .map(|at| quantile_bins(&sample.column(&columns.numbers, at, layout.numbers.len())));
    let baseline = sample.log_loss(None);
    let warning = |(name, column): (&String, Factor)| {
        let loss = sample.suspicious_log_loss(&column, baseline)?;
        Some(format!(
            "the column `{name}` predicts its own row's answer suspiciously well: on training rows \
             it lowers a simple model's log loss from {baseline:.2} to {loss:.2}. If it is recorded \
             after the answer, as hints, attempts and response times are, it inflates the scores: \
             move it to data.columns.after, which models see for earlier rows only"
        ))
    };
    zip(layout.tags.iter().chain(&layout.numbers), tags.chain(numbers))
        .filter_map(warning)
        .collect()
}

/// The rows that are examined, and what is known about them without any additional column.
struct Sample {
    correct: Vec<bool>,
    learner: Factor,
    concept: Factor,
    item: Factor,
    previous_answer: Factor,
}

impl Sample {
    fn new(train: &Split) -> Self {
        let rows = || 0..train.rows().min(MAX_ROWS);
        let learner: Factor = rows().map(|row| train.learner_of(row) as u32).collect();
        let answers: Factor = rows().map(|row| train.answer(row).correct.into()).collect();
        Self {
            correct: rows().map(|row| train.answer(row).correct).collect(),
            concept: rows().map(|row| train.question(row).concept.0).collect(),
            item: rows().map(|row| train.question(row).item.map_or(ABSENT, |id| id.0)).collect(),
            previous_answer: lagged(&answers, &learner),
            learner,
        }
    }

    /// The sample's rows of one column of a row-major matrix.
    fn column<T: Copy>(&self, matrix: &[T], index: usize, width: usize) -> Vec<T> {
        matrix.iter().skip(index).step_by(width).take(self.correct.len()).copied().collect()
    }

    /// The log loss with `column`, if it is suspiciously far below the baseline.
    fn suspicious_log_loss(&self, column: &[u32], baseline: f64) -> Option<f64> {
        let loss = self.log_loss(Some(column));
        let control = self.log_loss(Some(&lagged(column, &self.learner))).min(baseline);
        let gain = control - loss;
        let is_significant = gain * self.correct.len() as f64 >= MIN_EVIDENCE;
        (is_significant && gain / baseline >= self.suspicious_gain(column)?).then_some(loss)
    }

    /// The gain from which `column` is suspect, or `None` if it is a property of the item.
    fn suspicious_gain(&self, column: &[u32]) -> Option<f64> {
        /// With fewer repeats of items, a column could agree on them by chance.
        const MIN_REPEATS: usize = 50;
        let (mut first_values, mut rows, mut varies) = (FxHashMap::default(), 0, false);
        for (item, value) in zip(&self.item, column).filter(|&(&item, _)| item != ABSENT) {
            varies |= *first_values.entry(item).or_insert(value) != value;
            rows += 1;
        }
        let items = first_values.len();
        if !varies && rows - items >= MIN_REPEATS {
            None
        } else if self.marks_certain_errors(column) {
            Some(GAIN_WITH_CERTAIN_ERRORS)
        } else if rows > MIN_ANSWERS_PER_ITEM * items {
            Some(GAIN_BEYOND_ITEMS)
        } else {
            Some(LARGE_GAIN)
        }
    }

    /// Whether a fifth of the wrong answers have values with which at most 1% are right.
    fn marks_certain_errors(&self, column: &[u32]) -> bool {
        /// A value counts if the overall accuracy would give its rows this many right answers.
        const MIN_EXPECTED_RIGHT: usize = 10;
        let mut counts: FxHashMap<u32, [usize; 2]> = FxHashMap::default();
        for (&value, &correct) in zip(column, &self.correct) {
            counts.entry(value).or_default()[usize::from(correct)] += 1;
        }
        let (rows, all_right) =
            (column.len(), counts.values().map(|count| count[1]).sum::<usize>());
        let is_certain = |&&[wrong, right]: &&[usize; 2]| {
            wrong >= 99 * right && wrong * all_right >= MIN_EXPECTED_RIGHT * rows
        };
        let certain: usize = counts.values().filter(is_certain).map(|count| count[0]).sum();
        5 * certain >= rows - all_right
    }

    /// The mean log loss of an online logistic regression with one weight per level. Each row is
    /// predicted before it is learned from, so a column with many levels gains nothing by them.
    fn log_loss(&self, column: Option<&[u32]>) -> f64 {
        let known = [&self.learner, &self.concept, &self.item, &self.previous_answer];
        let factors: Vec<&[u32]> = known.map(Vec::as_slice).into_iter().chain(column).collect();
        let mut tables = vec![FxHashMap::<u32, Weight>::default(); factors.len()];
        let mut total = 0.0;
        for (row, &correct) in self.correct.iter().enumerate() {
            let weights = zip(&mut tables, &factors)
                .map(|(table, levels)| table.entry(levels[row]).or_insert(Weight::PRIOR));
            total += Weight::learn(weights.collect(), correct);
        }
        total / self.correct.len() as f64
    }
}

/// A normal posterior of one weight.
#[derive(Clone, Copy)]
struct Weight {
    mean: f64,
    variance: f64,
}

impl Weight {
    const PRIOR: Self = Self { mean: 0.0, variance: 1.0 };

    /// Updates a row's weights as an extended Kalman filter does, and returns the row's log loss
    /// before the update.
    fn learn(weights: Vec<&mut Self>, correct: bool) -> f64 {
        let logit: f64 = weights.iter().map(|weight| weight.mean).sum();
        let variance: f64 = weights.iter().map(|weight| weight.variance).sum();
        let p = 1.0 / (1.0 + (-logit).exp());
        let (error, information) = (f64::from(correct) - p, p * (1.0 - p));
        for weight in weights {
            let step = weight.variance / (1.0 + information * variance);
            weight.mean += step * error;
            weight.variance *= 1.0 - step * information;
        }
        -(1.0 - error.abs()).ln()
    }
}

/// Each row's level in its learner's previous row.
fn lagged(levels: &[u32], learner: &[u32]) -> Factor {
    let previous =
        |row: usize| row.checked_sub(1).filter(|&before| learner[before] == learner[row]);
    (0..levels.len()).map(|row| previous(row).map_or(ABSENT, |before| levels[before])).collect()
}

/// The bin of each value's middle rank, so that ties share one. Missing values have their own.
fn quantile_bins(values: &[f32]) -> Factor {
    let mut sorted: Vec<f32> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    sorted.sort_unstable_by(f32::total_cmp);
    let bin = |value: f32| {
        let ranks =
            sorted.partition_point(|&x| x < value) + sorted.partition_point(|&x| x <= value);
        (ranks * BINS / (2 * sorted.len())) as u32
    };
    values.iter().map(|&value| if value.is_nan() { ABSENT } else { bin(value) }).collect()
}
