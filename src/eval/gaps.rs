//! The gap between groups of learners, and its permutation test.
//!
//! The statistic is Welch's: each group's squared distance from the common mean, over its own variance.
//! Unlike the gap itself, it keeps the test's level where a small group's scores vary more.

use std::iter::zip;

use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::metric::{Metric, ScoredRow};
use crate::rng;

pub const GAP_METRICS: [Metric; 4] = [Metric::Auc, Metric::Accuracy, Metric::LogLoss, Metric::Ece];
const PERMUTATIONS: usize = 999;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Gap {
    /// The highest group's score minus the lowest's.
    pub gap: f64,
    /// `None` unless two groups each have two learners who are in no other.
    pub p: Option<f64>,
}

impl Gap {
    /// `None` with fewer than two `scores`.
    pub fn new(metric: Metric, mut scores: Vec<f64>, test: Option<&GapTest>) -> Option<Self> {
        scores.sort_by(f64::total_cmp);
        let [lowest, .., highest] = scores[..] else { return None };
        Some(Self { gap: highest - lowest, p: test.and_then(|test| test.p_value(metric)) })
    }
}

/// A group's score and its variance, for each of [`GAP_METRICS`], summed over seeds and folds.
type GroupScores = [(f64, f64); GAP_METRICS.len()];

pub struct GapTest {
    /// The learners who take part, and their groups.
    learners: Vec<usize>,
    groups: Vec<usize>,
    all_learners: usize,
    /// [permutation, group]. The first permutation leaves the groups as they are.
    scores: Vec<Vec<GroupScores>>,
}

impl GapTest {
    /// Takes each learner's group, if they have just one.
    pub fn new(groups: Vec<Option<usize>>) -> Option<Self> {
        let mut sizes = vec![0; 1 + groups.iter().flatten().max()?];
        groups.iter().flatten().for_each(|&group| sizes[group] += 1);
        let takes_part = |(learner, group): (usize, &Option<usize>)| {
            Some((learner, group.filter(|&group| sizes[group] > 1)?))
        };
        let (all_learners, (learners, groups)) =
            (groups.len(), groups.iter().enumerate().filter_map(takes_part).unzip());
        let scores = vec![vec![GroupScores::default(); sizes.len()]; 1 + PERMUTATIONS];
        let has_two_groups = sizes.iter().filter(|&&size| size > 1).count() > 1;
        has_two_groups.then_some(Self { learners, groups, all_learners, scores })
    }

    /// Adds one prediction, in ascending order of `p_correct`.
    pub fn add(&mut self, sorted: &[(usize, ScoredRow)]) {
        self.scores.par_iter_mut().enumerate().for_each(|(permutation, scores)| {
            let mut groups = self.groups.clone();
            if permutation > 0 {
                groups.shuffle(&mut rng::stream("groups", permutation as u64));
            }
            // Each learner's group, and their index in it.
            let (mut places, mut sizes) = (vec![None; self.all_learners], vec![0; scores.len()]);
            for (&learner, group) in zip(&self.learners, groups) {
                places[learner] = Some((group, sizes[group] as u32));
                sizes[group] += 1;
            }
            let mut parts = vec![Vec::new(); scores.len()];
            for &(_, row) in sorted {
                if let Some((group, learner)) = places[row.learner as usize] {
                    parts[group].push(ScoredRow { learner, ..row });
                }
            }
            for ((sums, rows), size) in zip(scores, parts).zip(sizes) {
                for (sum, metric) in zip(sums, GAP_METRICS) {
                    let Some(estimate) = metric.estimate(&rows, size) else { continue };
                    *sum = (sum.0 + estimate.value, sum.1 + estimate.variance());
                }
            }
        });
    }

    fn p_value(&self, metric: Metric) -> Option<f64> {
        let index = GAP_METRICS.iter().position(|&other| other == metric)?;
        let statistic = |groups: &Vec<GroupScores>| {
            let scores = groups.iter().map(|group| group[index]).filter(|score| score.1 > 0.0);
            let sum = |term: &dyn Fn(f64) -> f64| {
                scores.clone().map(|(value, variance)| term(value) / variance).sum::<f64>()
            };
            let mean = sum(&|value| value) / sum(&|_| 1.0);
            sum(&|value| (value - mean).powi(2))
        };
        // Equal statistics may be rounded differently.
        let observed = statistic(&self.scores[0]) * (1.0 - 1e-9) - 1e-12;
        let as_large = self.scores.iter().filter(|groups| statistic(groups) >= observed).count();
        Some(as_large as f64 / self.scores.len() as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eval::simulation::{predict, simulate};

    /// How often each metric's gap is significant between 8 learners and 32, where the predictions for
    /// the 8 have this much more noise.
    fn rejection_rates(repetitions: usize, extra_noise: f64) -> [f64; GAP_METRICS.len()] {
        let is_significant = |repetition: usize| {
            let rng = &mut rng::stream("gaps", repetition as u64);
            let answers = simulate(40, rng);
            let [small, large] =
                [extra_noise, 0.0].map(|extra| predict(&answers, 0.5 + extra, rng));
            let small = small.into_iter().filter(|row| row.learner < 8);
            let rows = small.chain(large.into_iter().filter(|row| row.learner >= 8));
            let mut rows = Vec::from_iter(rows.map(|row| (0, row)));
            rows.sort_by(|a, b| a.1.p_correct.total_cmp(&b.1.p_correct));
            let groups = (0..40).map(|learner| Some(usize::from(learner >= 8)));
            let mut test = GapTest::new(groups.collect()).unwrap();
            test.scores.truncate(100);
            test.add(&rows);
            GAP_METRICS.map(|metric| test.p_value(metric).unwrap() <= 0.05)
        };
        let outcomes = Vec::from_iter((0..repetitions).map(is_significant));
        let rate =
            |index| outcomes.iter().filter(|it| it[index]).count() as f64 / repetitions as f64;
        std::array::from_fn(rate)
    }

    #[test]
    fn equal_groups_differ_5_times_in_100_and_a_real_gap_is_found() {
        let (false_positives, power) = (rejection_rates(1000, 0.0), rejection_rates(50, 5.0));
        println!("false positives {false_positives:?}, power {power:?}");
        assert!(false_positives.iter().all(|rate| (0.03..=0.07).contains(rate)));
        assert!(power[2] > 0.8);
    }
}
