//! 95% intervals from a studentised bootstrap over learners.
//!
//! A resample changes a metric by the sum of its learners' influences, so all resamples take one
//! matrix product, whatever the number of rows. Dividing each by its own standard error preserves
//! coverage when a few learners have most of the rows.

use ndarray::{Array1, Array2, ArrayView2};
use rand::RngExt;
use rand_distr::{ChiSquared, StandardNormal};
use serde::{Deserialize, Serialize};

use super::replicates::{Replicates, Variance};
use super::student;
use crate::rng::{self, Rng};

const RESAMPLES: usize = 1000;
/// A lower bound on a resample's variance, relative to the sample's. A resample that misses the few
/// learners on whom two runs differ has almost no variance, and would widen every interval.
const MIN_RELATIVE_VARIANCE: f64 = 0.25;

/// With no more learners than this the bootstrap underestimates the tails, so Student's t is a bound.
const FEW_LEARNERS: usize = 10;

/// One run's score: its values over seeds and folds, and each learner's influence on their mean.
#[derive(Clone, Copy)]
pub struct RunScore<'a> {
    pub replicates: Replicates<'a>,
    pub influence: &'a [f32],
}

/// The difference between two runs' scores.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Difference {
    pub difference: f64,
    /// The 95% confidence interval, simultaneous over a family of comparisons.
    pub ci95: [f64; 2],
    /// The two-sided p-value, adjusted for the same family.
    pub p: Option<f64>,
    /// Whether the difference is significant: the interval excludes 0.
    #[serde(rename = "distinguishable")]
    pub is_significant: bool,
}

pub struct Bootstrap {
    /// [resample, learner]: how often each was drawn.
    counts: Array2<f32>,
}

/// One source of sampling error: its variance, and each resample's error and estimated variance.
#[derive(Clone)]
struct ErrorDistribution {
    variance: f64,
    errors: Array1<f64>,
    variances: Array1<f64>,
}

impl ErrorDistribution {
    /// The error of a mean over seeds or folds, which are assumed to be normally distributed.
    fn normal(Variance { value: variance, degrees_of_freedom }: Variance, rng: &mut Rng) -> Self {
        let degrees_of_freedom = degrees_of_freedom.max(1) as f64;
        let chi_squared =
            ChiSquared::new(degrees_of_freedom).expect("there is a degree of freedom");
        let error = || variance.sqrt() * rng.sample::<f64, _>(StandardNormal);
        let errors = Array1::from_shape_simple_fn(RESAMPLES, error);
        let variances = Array1::from_shape_simple_fn(RESAMPLES, || {
            variance * rng.sample(chi_squared) / degrees_of_freedom
        });
        Self { variance, errors, variances }
    }

    fn add_scaled(mut self, sign: f64, other: &Self) -> Self {
        self.variance += other.variance;
        self.errors.scaled_add(sign, &other.errors);
        self.variances += &other.variances;
        self
    }

    /// Each resample's error in units of its standard error.
    fn t_statistics(&self) -> impl Iterator<Item = f64> {
        let min_variance = (MIN_RELATIVE_VARIANCE * self.variance).max(f64::MIN_POSITIVE);
        let t_statistic =
            move |(error, variance): (&f64, &f64)| error.abs() / variance.max(min_variance).sqrt();
        self.errors.iter().zip(&self.variances).map(t_statistic)
    }
}

/// The distribution of a t statistic's size where there is no true difference.
struct NullDistribution {
    /// One for each resample.
    t_statistics: Vec<f64>,
    learners: usize,
}

impl NullDistribution {
    fn student_p_value(&self, t: f64) -> f64 {
        if self.learners <= FEW_LEARNERS { student::p_value(t, self.learners - 1) } else { 0.0 }
    }

    fn p_value(&self, t: f64) -> f64 {
        let as_large = self.t_statistics.iter().filter(|&&other| other >= t).count();
        self.student_p_value(t).max((1 + as_large) as f64 / (1 + RESAMPLES) as f64)
    }

    /// The statistic above which the p-value is under 5%.
    fn critical_value(&mut self) -> f64 {
        let percentile =
            *self.t_statistics.select_nth_unstable_by(RESAMPLES * 95 / 100, f64::total_cmp).1;
        percentile.max(student::critical_value(|t| self.student_p_value(t)))
    }
}

impl Bootstrap {
    /// `None` for a single learner, since the variance is then undefined.
    pub fn new(learners: usize) -> Option<Self> {
        let (mut counts, mut rng) =
            (Array2::zeros((RESAMPLES, learners)), rng::stream("bootstrap", 0));
        for mut resample in counts.rows_mut() {
            (0..learners).for_each(|_| resample[rng.random_range(0..learners)] += 1.0);
        }
        (learners > 1).then_some(Self { counts })
    }

    /// The error from sampling learners, for each row of influences, which `learners` have a part in.
    fn learner_errors(
        &self,
        influences: ArrayView2<f32>,
        learners: usize,
    ) -> Vec<ErrorDistribution> {
        let learners = learners as f64;
        let bessel_correction = learners / (learners - 1.0);
        let squares = influences.mapv(|influence| influence * influence);
        let (errors, sums_of_squares) =
            (influences.dot(&self.counts.t()), squares.dot(&self.counts.t()));
        let distribution = |row: usize| {
            let errors = errors.row(row).mapv(f64::from);
            ErrorDistribution {
                variance: bessel_correction * f64::from(squares.row(row).sum()),
                variances: (sums_of_squares.row(row).mapv(f64::from)
                    - &errors * &errors / learners)
                    * bessel_correction,
                errors,
            }
        };
        (0..influences.nrows()).map(distribution).collect()
    }

    /// Half the width of each score's 95% confidence interval. `influences` is [score, learner], and
    /// `learners` of those have a scored row.
    pub fn margins(&self, influences: &[f32], learners: usize) -> Vec<f64> {
        let all = self.counts.ncols();
        let influences = ArrayView2::from_shape((influences.len() / all, all), influences)
            .expect("each score has an influence for every learner");
        let margin = |errors: &ErrorDistribution| {
            let t_statistics = errors.t_statistics().collect();
            NullDistribution { t_statistics, learners }.critical_value() * errors.variance.sqrt()
        };
        self.learner_errors(influences, learners).iter().map(margin).collect()
    }

    /// Each pair's first score minus its second, with simultaneous (max-t) intervals that include
    /// the variance between seeds and between folds.
    pub fn differences(&self, runs: &[RunScore], pairs: &[(usize, usize)]) -> Vec<Difference> {
        const PAIRS_PER_CHUNK: usize = 128;
        let seed_error = |(index, run): (u64, &RunScore)| {
            let rng = &mut rng::stream("seed noise", index);
            ErrorDistribution::normal(run.replicates.seed_variance(), rng)
        };
        let seeds = Vec::from_iter((0..).zip(runs).map(seed_error));
        let fold_rng = &mut rng::stream("fold noise", 0);
        let (mut max_t, mut errors) = (vec![0.0; RESAMPLES], Vec::new());
        for pairs in pairs.chunks(PAIRS_PER_CHUNK) {
            let influence_difference = |(pair, learner): (usize, usize)| {
                runs[pairs[pair].0].influence[learner] - runs[pairs[pair].1].influence[learner]
            };
            let influences =
                Array2::from_shape_fn((pairs.len(), self.counts.ncols()), influence_difference);
            for (distribution, &(first, second)) in
                self.learner_errors(influences.view(), influences.ncols()).into_iter().zip(pairs)
            {
                let mut distribution =
                    distribution.add_scaled(1.0, &seeds[first]).add_scaled(-1.0, &seeds[second]);
                let folds = runs[first].replicates.fold_variances(&runs[second].replicates);
                for variance in folds.into_iter().filter(|variance| variance.value > 0.0) {
                    let error = ErrorDistribution::normal(variance, fold_rng);
                    distribution = distribution.add_scaled(1.0, &error);
                }
                max_t
                    .iter_mut()
                    .zip(distribution.t_statistics())
                    .for_each(|(max, t)| *max = t.max(*max));
                errors.push(distribution.variance.sqrt());
            }
        }
        let mut null = NullDistribution { t_statistics: max_t, learners: self.counts.ncols() };
        let critical_value = null.critical_value();
        let difference = |(&(first, second), error): (&(usize, usize), f64)| {
            let difference = runs[first].replicates.mean() - runs[second].replicates.mean();
            let margin = critical_value * error;
            let ci95 = [difference - margin, difference + margin];
            let p = Some(null.p_value(difference.abs() / error.max(f64::MIN_POSITIVE)));
            Difference { difference, ci95, p, is_significant: difference.abs() > margin }
        };
        pairs.iter().zip(errors).map(difference).collect()
    }
}

#[cfg(test)]
mod tests;
