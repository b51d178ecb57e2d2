//! All that is kept of a run's test predictions: enough to report on it, and to compare it.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::bootstrap::{Bootstrap, Contender, Difference};
use super::diagnostics::Diagnostics;
use super::estimate::{Estimate, Statistic};
use super::metric::Metric;
use crate::dataset::{Column, Split};
use crate::error::{bad_input, require};
use crate::json;

const FILE: &str = "analysis.json";
const INFLUENCES: &str = "influences";

/// Its format is that of the `results.json` that lists it.
#[derive(Serialize, Deserialize)]
pub struct Analysis {
    /// A hash of the scored rows' learners, positions and answers. Runs pair up only if it is equal.
    pub test_set: String,
    pub rows: usize,
    pub learners: usize,
    /// The metrics that are defined for every seed and fold.
    pub scores: BTreeMap<Metric, Statistic>,
    pub profile: Diagnostics,
    /// For each of `scores` in turn, each learner's influence.
    #[serde(skip)]
    influences: Column<f32>,
}

impl Analysis {
    /// `repeats` holds the estimates of each seed and fold on `rows`.
    pub fn new(
        split: &Split,
        rows: &[usize],
        repeats: &[BTreeMap<Metric, Estimate>],
        profile: Diagnostics,
    ) -> Self {
        let mut hasher = blake3::Hasher::new();
        let mut learners = 0;
        for rows in rows.chunk_by(|&a, &b| split.learner_of(a) == split.learner_of(b)) {
            let answer =
                |&row: &usize| [split.columns.position[row], split.columns.correct[row].into()];
            hasher.update(split.learners.get(split.learner_of(rows[0])).as_bytes()).update(&[0]);
            hasher.update(bytemuck::cast_slice(&rows.iter().map(answer).collect::<Vec<_>>()));
            learners += 1;
        }

        let (bootstrap, mut scores, mut influences) =
            (Bootstrap::new(learners), BTreeMap::new(), Vec::new());
        for &metric in repeats[0].keys() {
            let estimates = repeats.iter().map(|repeat| repeat.get(&metric).cloned());
            let Some(estimates) = estimates.collect::<Option<Vec<_>>>() else { continue };
            let influence = Estimate::average(&estimates).influence;
            let influence: Vec<f32> = influence.into_iter().map(|value| value as f32).collect();
            let statistic =
                Statistic::of(estimates.iter().map(|estimate| estimate.value).collect());
            let (mean, most) = (statistic.mean, metric.upper_bound().max(statistic.mean));
            let margin = bootstrap.as_ref().map(|bootstrap| bootstrap.margin(&influence));
            let ci95 = margin
                .map(|margin| [(mean - margin).max(0.0).min(mean), (mean + margin).min(most)]);
            scores.insert(metric, Statistic { ci95, ..statistic });
            influences.extend(influence);
        }
        let test_set = hasher.finalize().to_hex()[..32].to_owned();
        Self {
            test_set,
            rows: rows.len(),
            learners,
            scores,
            profile,
            influences: influences.into(),
        }
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        Column::save(&self.influences, &folder.join(INFLUENCES))?;
        json::write(&folder.join(FILE), self)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let open = || {
            let influences = Column::open(&folder.join(INFLUENCES))?;
            anyhow::Ok(Self { influences, ..json::read(&folder.join(FILE))? })
        };
        let own = open().map_err(|error| bad_input!("{error:#}"))?;
        let is_whole = own.influences.len() == own.scores.len() * own.learners;
        require!(is_whole, "{} is damaged", folder.join(INFLUENCES).display());
        Ok(own)
    }

    fn contender(&self, metric: Metric) -> Option<Contender<'_>> {
        let (at, (_, statistic)) =
            self.scores.iter().enumerate().find(|(_, (own, _))| **own == metric)?;
        Some(Contender {
            statistic,
            influence: &self.influences[at * self.learners..][..self.learners],
        })
    }
}

/// A run's score less that of the run `against`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PairedComparison<Name> {
    pub against: Name,
    #[serde(flatten)]
    pub gap: Difference,
}

/// How a run compares, by each metric.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunComparisons<Name> {
    pub versus_best: BTreeMap<Metric, PairedComparison<Name>>,
    pub versus_baseline: BTreeMap<Metric, PairedComparison<Name>>,
}

/// Compares runs of one test set. They are named by their indices.
pub fn compare(runs: &[Analysis], baseline: Option<usize>) -> Vec<RunComparisons<usize>> {
    let mut standings = vec![RunComparisons::default(); runs.len()];
    let Some(bootstrap) = Bootstrap::new(runs[0].learners) else { return standings };
    let by_metric = |&metric: &Metric| {
        let own = |(index, run): (usize, _)| Some((index, Analysis::contender(run, metric)?));
        let (indices, field): (Vec<usize>, Vec<Contender>) =
            runs.iter().enumerate().filter_map(own).unzip();
        let objective = |&at: &usize| metric.objective(field[at].statistic.mean);
        let best = (0..field.len()).rev().max_by(|a, b| objective(a).total_cmp(&objective(b)));
        let baseline = indices.iter().position(|&index| Some(index) == baseline);
        // The data chose the best, so its family is all the pairs that might have been.
        [(best, true), (baseline, false)].map(|(reference, all_pairs)| {
            let Some(reference) = reference else { return Vec::new() };
            let others = || (0..field.len()).filter(|&at| at != reference);
            let mut pairs: Vec<_> = others().map(|at| (at, reference)).collect();
            for first in others().filter(|_| all_pairs) {
                pairs.extend(
                    others().take_while(|&second| second < first).map(|second| (first, second)),
                );
            }
            let mut gaps = bootstrap.differences(&field, &pairs);
            gaps.insert(
                reference,
                Difference { difference: 0.0, ci95: [0.0; 2], distinguishable: false },
            );
            let versus =
                gaps.into_iter().map(|gap| PairedComparison { against: indices[reference], gap });
            indices.iter().copied().zip(versus).collect()
        })
    };
    let found: Vec<_> = Metric::ALL.par_iter().map(by_metric).collect();
    for (metric, [best, baseline]) in Metric::ALL.into_iter().zip(found) {
        for (run, versus) in best {
            standings[run].versus_best.insert(metric, versus);
        }
        for (run, versus) in baseline {
            standings[run].versus_baseline.insert(metric, versus);
        }
    }
    standings
}

impl RunComparisons<usize> {
    pub fn named(self, names: &[String]) -> RunComparisons<String> {
        let name = |all: BTreeMap<Metric, PairedComparison<usize>>| {
            let name = |PairedComparison::<usize> { against, gap }| PairedComparison {
                against: names[against].clone(),
                gap,
            };
            all.into_iter().map(|(metric, versus)| (metric, name(versus))).collect()
        };
        RunComparisons {
            versus_best: name(self.versus_best),
            versus_baseline: name(self.versus_baseline),
        }
    }
}
