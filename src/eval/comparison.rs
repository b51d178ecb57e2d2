//! Compares each run with the best run and with the baseline.

use std::collections::BTreeMap;
use std::iter::zip;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::analysis::Analysis;
use super::bootstrap::{Bootstrap, Difference, RunScore};
use super::metric::Metric;

/// A run's score minus that of the run `against`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PairedComparison<Name> {
    pub against: Name,
    #[serde(flatten)]
    pub estimate: Difference,
}

/// A run's comparisons with the best run and with the baseline, for each metric.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunComparisons<Name> {
    pub versus_best: BTreeMap<Metric, PairedComparison<Name>>,
    pub versus_baseline: BTreeMap<Metric, PairedComparison<Name>>,
}

/// Compares runs that share a test set, each with its own of `baselines`. Runs are known by index.
pub fn compare(runs: &[Analysis], baselines: &[Option<usize>]) -> Vec<RunComparisons<usize>> {
    let mut comparisons = vec![RunComparisons::default(); runs.len()];
    let Some(bootstrap) = Bootstrap::new(runs[0].learners) else { return comparisons };
    let compare_metric = |&metric: &Metric| {
        let indexed_score =
            |(index, run): (usize, _)| Some((index, Analysis::run_score(run, metric)?));
        let (indices, scores): (Vec<usize>, Vec<RunScore>) =
            runs.iter().enumerate().filter_map(indexed_score).unzip();
        // The intervals of `pairs` also hold for `others`.
        let test = |mut pairs: Vec<(usize, usize)>, others: Vec<(usize, usize)>| {
            let references =
                Vec::from_iter(pairs.extract_if(.., |(run, reference)| run == reference));
            let differences = bootstrap.differences(&scores, &[&pairs[..], &others].concat());
            let none =
                Difference { difference: 0.0, ci95: [0.0; 2], p: Some(1.0), is_significant: false };
            let all =
                zip(pairs, differences).chain(references.into_iter().map(|pair| (pair, none)));
            Vec::from_iter(all.map(|((run, reference), estimate)| {
                (indices[run], PairedComparison { against: indices[reference], estimate })
            }))
        };
        let objective = |&position: &usize| metric.objective(scores[position].replicates.mean());
        let all = || 0..scores.len();
        let Some(best) = all().rev().max_by(|a, b| objective(a).total_cmp(&objective(b))) else {
            return Default::default();
        };
        // The best run is selected from the data, so its intervals must cover all pairs of runs.
        let other_pairs = all().flat_map(|first| (0..first).map(move |second| (first, second)));
        let other_pairs = other_pairs.filter(|&(first, second)| first != best && second != best);
        let baseline_of =
            |run: usize| indices.iter().position(|&it| Some(it) == baselines[indices[run]]);
        [
            test(all().map(|run| (run, best)).collect(), other_pairs.collect()),
            test(all().filter_map(|run| Some((run, baseline_of(run)?))).collect(), Vec::new()),
        ]
    };
    let results: Vec<_> = Metric::ALL.par_iter().map(compare_metric).collect();
    for (metric, [best, baseline]) in Metric::ALL.into_iter().zip(results) {
        for (run, comparison) in best {
            comparisons[run].versus_best.insert(metric, comparison);
        }
        for (run, comparison) in baseline {
            comparisons[run].versus_baseline.insert(metric, comparison);
        }
    }
    comparisons
}

impl RunComparisons<usize> {
    /// Replaces run indices by names.
    pub fn with_names(self, names: &[String]) -> RunComparisons<String> {
        let name_all = |by_metric: BTreeMap<Metric, PairedComparison<usize>>| {
            let name = |PairedComparison::<usize> { against, estimate }| PairedComparison {
                against: names[against].clone(),
                estimate,
            };
            by_metric.into_iter().map(|(metric, comparison)| (metric, name(comparison))).collect()
        };
        RunComparisons {
            versus_best: name_all(self.versus_best),
            versus_baseline: name_all(self.versus_baseline),
        }
    }
}
