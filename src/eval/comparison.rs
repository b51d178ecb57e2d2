//! Compares each run with the best run and with the baseline.

use std::collections::BTreeMap;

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

/// Compares runs that share a test set. The result identifies runs by index.
pub fn compare(runs: &[Analysis], baseline: Option<usize>) -> Vec<RunComparisons<usize>> {
    let mut comparisons = vec![RunComparisons::default(); runs.len()];
    let Some(bootstrap) = Bootstrap::new(runs[0].learners) else { return comparisons };
    let compare_metric = |&metric: &Metric| {
        let indexed_score =
            |(index, run): (usize, _)| Some((index, Analysis::run_score(run, metric)?));
        let (indices, scores): (Vec<usize>, Vec<RunScore>) =
            runs.iter().enumerate().filter_map(indexed_score).unzip();
        let objective = |&position: &usize| metric.objective(scores[position].replicates.mean());
        let best = (0..scores.len()).rev().max_by(|a, b| objective(a).total_cmp(&objective(b)));
        let baseline = indices.iter().position(|&index| Some(index) == baseline);
        // The best run is selected from the data, so its intervals must cover all pairs of runs.
        [(best, true), (baseline, false)].map(|(reference, all_pairs)| {
            let Some(reference) = reference else { return Vec::new() };
            let others = || (0..scores.len()).filter(|&position| position != reference);
            let mut pairs: Vec<_> = others().map(|position| (position, reference)).collect();
            for first in others().filter(|_| all_pairs) {
                pairs.extend(
                    others().take_while(|&second| second < first).map(|second| (first, second)),
                );
            }
            let mut differences = bootstrap.differences(&scores, &pairs);
            differences.insert(
                reference,
                Difference { difference: 0.0, ci95: [0.0; 2], is_significant: false },
            );
            let paired = differences
                .into_iter()
                .map(|estimate| PairedComparison { against: indices[reference], estimate });
            indices.iter().copied().zip(paired).collect()
        })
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
