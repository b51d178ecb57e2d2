//! Measures what a variable tells about an answer, beyond what was known before the question.
//!
//! Every model here is an online logistic regression with a weight for each level of each factor.
//! A row is predicted before it is learned from, so a factor gains nothing by having many levels.

use std::hash::Hash;
use std::iter::zip;

use rustc_hash::FxHashMap;

use crate::data::prepare::histories::LearnerRows;
use crate::data::raw::RawTable;

/// Only this many rows are examined: those of the first learners.
const MAX_ROWS: usize = 200_000;
/// The least fall in the total log loss, in nats, that is not put down to chance.
const MIN_EVIDENCE: f64 = 12.0;

/// Each row's level, from 0, which stands for a missing value.
pub type Factor = Vec<u32>;

/// For each row, the rows before and after it in one group, such as its learner's rows on a concept.
pub struct Neighbours {
    pub previous: Vec<Option<u32>>,
    pub next: Vec<Option<u32>>,
}

impl Neighbours {
    fn new<K: Hash + Eq>(groups: impl ExactSizeIterator<Item = K>) -> Self {
        let (mut last, mut next) = (FxHashMap::default(), vec![None; groups.len()]);
        let link = |(row, group)| {
            last.insert(group, row).inspect(|&before: &u32| next[before as usize] = Some(row))
        };
        Self { previous: (0..).zip(groups).map(link).collect(), next }
    }
}

/// Each row's level in the row that `links` gives for it.
pub fn shifted(factor: &[u32], links: &[Option<u32>]) -> Factor {
    links.iter().map(|link| link.map_or(0, |row| factor[row as usize])).collect()
}

/// Numbers the distinct keys from 1.
pub fn levels<K: Hash + Eq>(keys: impl Iterator<Item = K>) -> Factor {
    let mut numbers = FxHashMap::default();
    let number = |key| {
        let next = numbers.len() as u32 + 1;
        *numbers.entry(key).or_insert(next)
    };
    keys.map(number).collect()
}

/// The bin of each value's middle rank, so that ties share one. Fewer rows get fewer bins.
pub fn quantile_bins(values: &[f64]) -> Factor {
    let mut sorted = Vec::from_iter(values.iter().copied().filter(|value| !value.is_nan()));
    sorted.sort_unstable_by(f64::total_cmp);
    let bins = (sorted.len().isqrt() / 6).clamp(4, 16);
    let bin = |&value: &f64| {
        let ranks =
            sorted.partition_point(|&x| x < value) + sorted.partition_point(|&x| x <= value);
        if value.is_nan() { 0 } else { 1 + (ranks * bins / (2 * sorted.len())) as u32 }
    };
    values.iter().map(bin).collect()
}

/// The examined rows, with a prediction for each from the learner's earlier answers.
pub struct Baseline {
    /// Their indices in the table.
    pub rows: Vec<usize>,
    pub correct: Vec<bool>,
    /// Within each learner, within each learner's concept, and within each learner's item if any.
    pub scopes: Vec<Neighbours>,
    logits: Vec<f64>,
    /// Bins of the logits, whose weights correct their calibration.
    calibration: Factor,
    loss: f64,
}

impl Baseline {
    /// With `reads_times`, it knows how long ago the concept and the item were practised.
    pub fn fit(table: &RawTable, histories: &[LearnerRows], reads_times: bool) -> Self {
        let all = histories.iter().enumerate();
        let all =
            all.flat_map(|(at, history)| history.rows.iter().map(move |&row| (at, row as usize)));
        let (learners, rows): (Vec<_>, Vec<_>) = all.take(MAX_ROWS).unzip();
        let columns = &table.columns;
        let correct = Vec::from_iter(rows.iter().map(|&row| columns.correct[row] == 1));
        let mut scopes = vec![Neighbours::new(learners.iter())];
        let mut factors = vec![levels(learners.iter())];
        for ids in [&columns.concept, &columns.item].into_iter().filter(|ids| !ids.is_empty()) {
            let ids = rows.iter().map(|&row| ids[row]);
            scopes.push(Neighbours::new(zip(&learners, ids.clone())));
            factors.push(levels(ids));
        }
        for (index, Neighbours { previous, .. }) in scopes.iter().enumerate() {
            factors.push(recent_outcomes(&correct, previous));
            if index > 0 && reads_times && !columns.time.is_empty() {
                let time = |at: usize| columns.time[rows[at]];
                let gap = |(at, before): (usize, &Option<u32>)| {
                    before.map_or(f64::NAN, |before| time(at) - time(before as usize))
                };
                factors.push(quantile_bins(&Vec::from_iter(previous.iter().enumerate().map(gap))));
            }
        }
        let factors = Vec::from_iter(factors.iter().map(Vec::as_slice));
        let (logits, _) = regress(&factors, &vec![0.0; rows.len()], &correct);
        let calibration = quantile_bins(&logits);
        let (_, loss) = regress(&[&calibration], &logits, &correct);
        Self { rows, correct, scopes, logits, calibration, loss }
    }

    /// The share of the log loss that knowing `factor` removes.
    pub fn gain(&self, factor: &[u32]) -> f64 {
        let (_, loss) = regress(&[&self.calibration, factor], &self.logits, &self.correct);
        (1.0 - loss / self.loss).max(0.0)
    }

    /// Whether a gain is at least `share`, and more than chance.
    pub fn is_evident(&self, gain: f64, share: f64) -> bool {
        gain >= share && gain * self.loss >= MIN_EVIDENCE
    }
}

/// The last two outcomes in a scope, roughly how many there were, and whether the last is the row before.
fn recent_outcomes(correct: &[bool], previous: &[Option<u32>]) -> Factor {
    let mut counts = vec![0_u32; correct.len()];
    levels((0..correct.len()).map(|row| {
        let last = previous[row].map(|last| last as usize);
        counts[row] = last.map_or(0, |last| counts[last] + 1);
        let outcomes = [last, last.and_then(|last| Some(previous[last]? as usize))];
        let is_adjacent = last.is_some_and(|last| last + 1 == row);
        (outcomes.map(|row| row.map(|row| correct[row])), (counts[row] + 1).ilog2(), is_adjacent)
    }))
}

/// Returns each row's logit before it was learned from, and the total log loss. Each weight has a
/// normal posterior, which is updated as in an extended Kalman filter.
fn regress(factors: &[&[u32]], offsets: &[f64], correct: &[bool]) -> (Vec<f64>, f64) {
    #[derive(Clone, Copy)]
    struct Weight {
        mean: f64,
        variance: f64,
    }
    let table = |factor: &&[u32]| {
        vec![Weight { mean: 0.0, variance: 1.0 }; 1 + *factor.iter().max().unwrap_or(&0) as usize]
    };
    let (mut tables, mut loss) = (Vec::from_iter(factors.iter().map(table)), 0.0);
    let learn = |(row, (&offset, &correct)): (usize, (&f64, &bool))| {
        let weights = zip(&tables, factors).map(|(table, factor)| table[factor[row] as usize]);
        let (logit, variance) =
            weights.fold((offset, 0.0), |sum, it| (sum.0 + it.mean, sum.1 + it.variance));
        let p = 1.0 / (1.0 + (-logit).exp());
        let (error, information) = (f64::from(correct) - p, p * (1.0 - p));
        for (table, factor) in zip(&mut tables, factors) {
            let weight = &mut table[factor[row] as usize];
            let step = weight.variance / (1.0 + information * variance);
            weight.mean += step * error;
            weight.variance *= 1.0 - step * information;
        }
        loss -= (1.0 - error.abs()).max(1e-9).ln();
        logit
    };
    (zip(offsets, correct).enumerate().map(learn).collect(), loss)
}
