//! A metric's value with its uncertainty.
//!
//! A learner's rows are not independent, so the learner is the unit of sampling. Each has an
//! influence: the first-order change in the value if that learner is counted once more.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default)]
pub struct Estimate {
    pub value: f64,
    /// One for each learner with a scored row. They add up to 0.
    pub influence: Vec<f64>,
}

impl Estimate {
    /// The mean of (learner, value) pairs; `None` if there are none.
    pub(super) fn mean(learners: usize, pairs: impl Iterator<Item = (usize, f64)>) -> Option<Self> {
        let mut totals = vec![(0.0, 0.0); learners];
        for (learner, value) in pairs {
            totals[learner].0 += value;
            totals[learner].1 += 1.0;
        }
        Self::from_totals(&totals)
    }

    /// The mean, from each learner's sum of values and number of them.
    pub(super) fn from_totals(totals: &[(f64, f64)]) -> Option<Self> {
        let count: f64 = totals.iter().map(|total| total.1).sum();
        let value = totals.iter().map(|total| total.0).sum::<f64>() / count;
        let influence = totals.iter().map(|(sum, rows)| (sum - rows * value) / count).collect();
        (count > 0.0).then_some(Self { value, influence })
    }

    /// Adds an estimate from the same learners.
    pub(super) fn add(&mut self, other: &Self) {
        self.value += other.value;
        self.influence.resize(other.influence.len(), 0.0);
        self.influence.iter_mut().zip(&other.influence).for_each(|(sum, term)| *sum += term);
    }

    /// The variance from sampling two or more learners.
    pub(super) fn variance(&self) -> f64 {
        let learners = self.influence.len() as f64;
        self.influence.iter().map(|it| it * it).sum::<f64>() * learners / (learners - 1.0)
    }

    /// The mean of estimates from the same learners.
    pub fn average(estimates: &[Self]) -> Self {
        let mean = |field: &dyn Fn(&Self) -> f64| {
            estimates.iter().map(field).sum::<f64>() / estimates.len() as f64
        };
        let influence = (0..estimates[0].influence.len())
            .map(|learner| mean(&|estimate| estimate.influence[learner]))
            .collect();
        Self { value: mean(&|estimate| estimate.value), influence }
    }
}

/// A summary of a metric over seeds and folds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReplicateStats {
    pub mean: f64,
    /// The sample standard deviation of `values`; 0 for a single value.
    pub std: f64,
    pub values: Vec<f64>,
    /// The 95% confidence interval over learners. It excludes the variance between seeds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ci95: Option<[f64; 2]>,
}

impl ReplicateStats {
    pub fn of(values: Vec<f64>) -> Self {
        let count = values.len() as f64;
        // Subtracting the first value makes the mean of equal values exact.
        let mean = values[0] + values.iter().map(|value| value - values[0]).sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Self { mean, std: (squares / (count - 1.0).max(1.0)).sqrt(), values, ci95: None }
    }
}
