//! How much of a score's error comes from its folds, and how much from its seeds.
//!
//! Folds and seeds are crossed: a fold's training rows affect all its seeds, and all runs, alike.
//! Their values are therefore fewer independent observations than their number suggests.

use super::estimate::ReplicateStats;

/// A run's values of one metric.
#[derive(Clone, Copy)]
pub struct Replicates<'a> {
    /// Empty without cross-validation.
    pub folds: &'a [u16],
    /// For each seed of the first fold, then of the next.
    pub values: &'a [f64],
}

/// An estimate of the variance of a mean.
#[derive(Clone, Copy)]
pub struct Variance {
    pub value: f64,
    pub degrees_of_freedom: usize,
}

impl Variance {
    fn of_mean(values: Vec<f64>) -> Self {
        let ReplicateStats { std, values, .. } = ReplicateStats::of(values);
        Self { value: std * std / values.len() as f64, degrees_of_freedom: values.len() - 1 }
    }
}

impl Replicates<'_> {
    pub fn mean(&self) -> f64 {
        mean(self.values.iter().copied())
    }

    fn seeds(&self) -> usize {
        self.values.len() / self.folds.len().max(1)
    }

    fn fold_means(&self) -> Vec<f64> {
        self.values.chunks(self.seeds()).map(|fold| mean(fold.iter().copied())).collect()
    }

    fn seed_means(&self) -> Vec<f64> {
        let of_seed = |seed| mean(self.values[seed..].iter().copied().step_by(self.seeds()));
        (0..self.seeds()).map(of_seed).collect()
    }

    /// What folds add to the variance of this mean minus the other's. Runs with the same folds are
    /// paired by fold, so that what a fold does to both of them cancels.
    pub fn fold_variances(&self, other: &Self) -> Vec<Variance> {
        let (own, others) = (self.fold_means(), other.fold_means());
        if self.folds != other.folds {
            return vec![Variance::of_mean(own), Variance::of_mean(others)];
        }
        vec![Variance::of_mean(own.iter().zip(others).map(|(own, other)| own - other).collect())]
    }

    /// What seeds add to the variance of the mean. The noise that a seed does not repeat in every
    /// fold is left out, since [`Self::fold_variances`] has it already.
    pub fn seed_variance(&self) -> Variance {
        let (by_fold, by_seed, overall) = (self.fold_means(), self.seed_means(), self.mean());
        let residual = |(index, value): (usize, &f64)| {
            value - by_fold[index / self.seeds()] - by_seed[index % self.seeds()] + overall
        };
        let squares: f64 = self.values.iter().enumerate().map(residual).map(|r| r * r).sum();
        let noise = squares / ((by_fold.len() - 1) * (by_seed.len() - 1)).max(1) as f64;
        let total = Variance::of_mean(by_seed);
        Variance { value: (total.value - noise / self.values.len() as f64).max(0.0), ..total }
    }
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    ReplicateStats::of(values.collect()).mean
}
