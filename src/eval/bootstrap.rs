//! 95% intervals from a studentised bootstrap over learners.
//!
//! A resample moves a metric by the sum of its learners' influences, so a thousand resamples of any
//! number of rows are one product of matrices. Dividing each by its own standard error keeps the
//! coverage where a few learners have most of the rows.

use ndarray::{Array1, Array2, ArrayView2, Axis};
use rand::RngExt;
use rand_distr::{ChiSquared, StandardNormal};
use serde::{Deserialize, Serialize};

use super::estimate::Statistic;
use crate::rng;

const RESAMPLES: usize = 1000;
/// A resample that misses the few learners on whom two runs differ has next to no variance. Its
/// share of the sample's is held above this, so that it cannot widen every interval.
const LEAST_VARIANCE: f64 = 0.25;

/// One run's score: its values over seeds and folds, and each learner's influence on their mean.
#[derive(Clone, Copy)]
pub struct Contender<'a> {
    pub statistic: &'a Statistic,
    pub influence: &'a [f32],
}

/// One score less another.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Difference {
    pub difference: f64,
    /// It holds for all the differences of its family at once.
    pub ci95: [f64; 2],
    /// Whether that leaves out 0.
    pub distinguishable: bool,
}

pub struct Bootstrap {
    /// [resample, learner]: how often each was drawn.
    counts: Array2<f32>,
}

/// A part of an estimate's error: its variance, and in each resample the error and its variance.
#[derive(Clone)]
struct Noise {
    variance: f64,
    errors: Array1<f64>,
    variances: Array1<f64>,
}

impl Noise {
    /// The error of a mean over seeds, which are taken to be normal.
    fn of_seeds(statistic: &Statistic, run: usize) -> Self {
        // A model that reads no seed gives the same fit again, which is no further evidence.
        let mut distinct = statistic.values.clone();
        distinct.sort_by(f64::total_cmp);
        distinct.dedup();
        let Statistic { std, values, .. } = Statistic::of(distinct);
        let rng = &mut rng::stream("seed noise", run as u64);
        let (variance, freedom) =
            (std * std / values.len() as f64, (values.len() - 1).max(1) as f64);
        let spread = ChiSquared::new(freedom).expect("there is a degree of freedom");
        let error = || variance.sqrt() * rng.sample::<f64, _>(StandardNormal);
        let errors = Array1::from_shape_simple_fn(RESAMPLES, error);
        let variances =
            Array1::from_shape_simple_fn(RESAMPLES, || variance * rng.sample(spread) / freedom);
        Self { variance, errors, variances }
    }

    fn plus(mut self, sign: f64, other: &Self) -> Self {
        self.variance += other.variance;
        self.errors.scaled_add(sign, &other.errors);
        self.variances += &other.variances;
        self
    }

    /// Each resample's error in units of its standard error.
    fn pivots(&self) -> impl Iterator<Item = f64> {
        let least = (LEAST_VARIANCE * self.variance).max(f64::MIN_POSITIVE);
        let pivot = move |(error, variance): (&f64, &f64)| error.abs() / variance.max(least).sqrt();
        self.errors.iter().zip(&self.variances).map(pivot)
    }
}

impl Bootstrap {
    /// `None` for a single learner, from whom nothing can be told.
    pub fn new(learners: usize) -> Option<Self> {
        let (mut counts, mut rng) =
            (Array2::zeros((RESAMPLES, learners)), rng::stream("bootstrap", 0));
        for mut resample in counts.rows_mut() {
            (0..learners).for_each(|_| resample[rng.random_range(0..learners)] += 1.0);
        }
        (learners > 1).then_some(Self { counts })
    }

    /// A handful of learners have too few resamples to show their tails, so Student's t is a floor.
    fn critical(&self, mut pivots: Vec<f64>) -> f64 {
        const STUDENT: [f64; 9] = [12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26];
        let own = *pivots.select_nth_unstable_by(RESAMPLES * 95 / 100, f64::total_cmp).1;
        STUDENT.get(self.counts.ncols() - 2).map_or(own, |&floor| own.max(floor))
    }

    /// The noise from the choice of learners, for each row of influences.
    fn noises(&self, influences: ArrayView2<f32>) -> Vec<Noise> {
        let learners = self.counts.ncols() as f64;
        let unbiased = learners / (learners - 1.0);
        let squares = influences.mapv(|influence| influence * influence);
        let (errors, powers) = (influences.dot(&self.counts.t()), squares.dot(&self.counts.t()));
        let noise = |row: usize| {
            let errors = errors.row(row).mapv(f64::from);
            Noise {
                variance: unbiased * f64::from(squares.row(row).sum()),
                variances: (powers.row(row).mapv(f64::from) - &errors * &errors / learners)
                    * unbiased,
                errors,
            }
        };
        (0..influences.nrows()).map(noise).collect()
    }

    /// How far a score might be from that on all possible learners, either way.
    pub fn margin(&self, influence: &[f32]) -> f64 {
        let noise = self.noises(ndarray::aview1(influence).insert_axis(Axis(0))).remove(0);
        self.critical(noise.pivots().collect()) * noise.variance.sqrt()
    }

    /// The first run less the second, for each pair, with max-t intervals over them all. They
    /// include the variance between seeds.
    pub fn differences(&self, runs: &[Contender], pairs: &[(usize, usize)]) -> Vec<Difference> {
        const PAIRS_AT_ONCE: usize = 128;
        let seeds: Vec<Noise> =
            (0..).zip(runs).map(|(at, run)| Noise::of_seeds(run.statistic, at)).collect();
        let (mut largest, mut errors) = (vec![0.0; RESAMPLES], Vec::new());
        for pairs in pairs.chunks(PAIRS_AT_ONCE) {
            let gap = |(pair, learner): (usize, usize)| {
                runs[pairs[pair].0].influence[learner] - runs[pairs[pair].1].influence[learner]
            };
            let gaps = Array2::from_shape_fn((pairs.len(), self.counts.ncols()), gap);
            for (noise, &(first, second)) in self.noises(gaps.view()).into_iter().zip(pairs) {
                let noise = noise.plus(1.0, &seeds[first]).plus(-1.0, &seeds[second]);
                largest
                    .iter_mut()
                    .zip(noise.pivots())
                    .for_each(|(most, own)| *most = own.max(*most));
                errors.push(noise.variance.sqrt());
            }
        }
        let critical = self.critical(largest);
        let difference = |(&(first, second), error): (&(usize, usize), f64)| {
            let difference = runs[first].statistic.mean - runs[second].statistic.mean;
            let margin = critical * error;
            let ci95 = [difference - margin, difference + margin];
            Difference { difference, ci95, distinguishable: difference.abs() > margin }
        };
        pairs.iter().zip(errors).map(difference).collect()
    }
}

#[cfg(test)]
mod tests;
