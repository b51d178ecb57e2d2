//! The stored summary of a run's test predictions, which reports and comparisons are built from.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::bootstrap::{Bootstrap, RunScore};
use super::diagnostics::Diagnostics;
use super::estimate::{Estimate, ReplicateStats};
use super::metric::Metric;
use super::replicates::Replicates;
use crate::dataset::{Column, Split};
use crate::error::{bad_input, require};
use crate::json;

const FILE: &str = "analysis.json";
const INFLUENCES: &str = "influences";

/// Versioned by the `format` of the `results.json` that lists it.
#[derive(Serialize, Deserialize)]
pub struct Analysis {
    /// A hash of the scored rows' learners, positions and answers. Paired runs must share it.
    pub test_set: String,
    pub rows: usize,
    pub learners: usize,
    /// The folds that the scores' values are grouped by, in order. Empty without cross-validation.
    #[serde(default)]
    folds: Vec<u16>,
    /// The metrics that are defined for every seed and fold.
    pub scores: BTreeMap<Metric, ReplicateStats>,
    #[serde(rename = "profile")]
    pub diagnostics: Diagnostics,
    /// [metric, learner]: each learner's influence on each of `scores`.
    #[serde(skip)]
    influences: Column<f32>,
}

impl Analysis {
    /// `repeats` holds the estimates on `rows` of each seed of the first fold, then of the next.
    pub fn new(
        split: &Split,
        rows: &[usize],
        folds: Vec<u16>,
        repeats: &[BTreeMap<Metric, Estimate>],
        diagnostics: Diagnostics,
    ) -> Self {
        let mut hasher = blake3::Hasher::new();
        let mut learners = 0;
        for (learner, rows) in split.by_learner(rows) {
            let answer =
                |&row: &usize| [split.columns.position[row], split.columns.correct[row].into()];
            hasher.update(split.learners.get(learner).as_bytes()).update(&[0]);
            hasher.update(bytemuck::cast_slice(&rows.iter().map(answer).collect::<Vec<_>>()));
            learners += 1;
        }

        let (mut scores, mut influences) = (BTreeMap::new(), Vec::new());
        for &metric in repeats[0].keys() {
            let estimates = repeats.iter().map(|repeat| repeat.get(&metric).cloned());
            let Some(estimates) = estimates.collect::<Option<Vec<_>>>() else { continue };
            let influence = Estimate::average(&estimates).influence;
            influences.extend(influence.into_iter().map(|value| value as f32));
            let values = estimates.iter().map(|estimate| estimate.value);
            scores.insert(metric, ReplicateStats::of(values.collect()));
        }
        let margins = Bootstrap::new(learners).map(|it| it.margins(&influences, learners));
        for ((metric, statistic), margin) in scores.iter_mut().zip(margins.unwrap_or_default()) {
            statistic.ci95 = Some(metric.interval(statistic.mean, margin));
        }
        let test_set = hasher.finalize().to_hex()[..32].to_owned();
        Self {
            test_set,
            rows: rows.len(),
            learners,
            folds,
            scores,
            diagnostics,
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
        let analysis = open().map_err(|error| bad_input!("{error:#}"))?;
        let is_complete = analysis.influences.len() == analysis.scores.len() * analysis.learners;
        require!(is_complete, "{} is damaged", folder.join(INFLUENCES).display());
        Ok(analysis)
    }

    pub(super) fn run_score(&self, metric: Metric) -> Option<RunScore<'_>> {
        let (position, (_, statistic)) =
            self.scores.iter().enumerate().find(|(_, (key, _))| **key == metric)?;
        Some(RunScore {
            replicates: Replicates { folds: &self.folds, values: &statistic.values },
            influence: &self.influences[position * self.learners..][..self.learners],
        })
    }
}
