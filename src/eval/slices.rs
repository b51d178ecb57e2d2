//! A run's scores on each group of test rows, with their intervals.

use std::collections::BTreeMap;
use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::bootstrap::Bootstrap;
use super::estimate::Estimate;
use super::gaps::{GAP_METRICS, Gap, GapTest};
use super::metric::{Metric, ScoredRow};
use super::strata::{SliceDimension, Strata};
use crate::dataset::Split;

pub const SLICE_METRICS: [Metric; 6] = [
    Metric::Auc,
    Metric::Accuracy,
    Metric::LogLoss,
    Metric::Ece,
    Metric::ErrorAp,
    Metric::McAccuracy,
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Slice {
    pub name: String,
    pub groups: Vec<SliceGroup>,
    /// Only a column of `columns.groups` has any.
    #[serde(default)]
    pub gaps: BTreeMap<Metric, Gap>,
}

/// Every value is a mean over seeds and folds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SliceGroup {
    pub name: String,
    pub rows: usize,
    pub learners: Option<usize>,
    /// The fraction of correct answers.
    #[serde(rename = "right")]
    pub correct_rate: f64,
    /// The mean `p_correct`.
    pub predicted_rate: Option<f64>,
    pub metrics: BTreeMap<Metric, f64>,
    /// The 95% confidence intervals, unless the group is too small to show any variance.
    #[serde(default)]
    pub intervals: BTreeMap<Metric, [f64; 2]>,
}

/// Sums the predictions of each seed and fold into the slices' scores.
pub struct SliceScorer<'a> {
    strata: &'a Strata,
    learners: usize,
    predictions: usize,
    dimensions: Vec<DimensionTotals>,
}

struct DimensionTotals {
    groups: Vec<GroupTotals>,
    gap_test: Option<GapTest>,
}

#[derive(Clone, Default)]
struct GroupTotals {
    rows: usize,
    learners: usize,
    correct: usize,
    predicted: f64,
    estimates: BTreeMap<Metric, Estimate>,
}

impl<'a> SliceScorer<'a> {
    pub fn new(split: &Split, rows: &[usize], strata: &'a Strata) -> Self {
        let by_learner = Vec::from_iter(split.by_learner(rows).map(|(_, rows)| rows));
        let totals = |(index, dimension): (usize, &SliceDimension)| {
            let mut groups = vec![GroupTotals::default(); dimension.groups.len()];
            let mut only_groups = Vec::new();
            for &rows in &by_learner {
                let mut own = Vec::new();
                for &row in rows {
                    let group = strata.group(index, row);
                    groups[group].rows += 1;
                    groups[group].correct += usize::from(split.columns.correct[row]);
                    own.extend(Some(group).filter(|group| !own.contains(group)));
                }
                own.iter().for_each(|&group| groups[group].learners += 1);
                only_groups
                    .push(Some(own[0]).filter(|&it| own.len() == 1 && it < dimension.compared));
            }
            DimensionTotals { groups, gap_test: GapTest::new(only_groups) }
        };
        let dimensions = strata.dimensions.iter().enumerate().map(totals).collect();
        Self { strata, learners: by_learner.len(), predictions: 0, dimensions }
    }

    /// `sorted` has each row's index, and is in ascending order of `p_correct`.
    pub fn add(&mut self, sorted: &[(usize, ScoredRow)]) {
        self.predictions += 1;
        for (index, DimensionTotals { groups, gap_test }) in self.dimensions.iter_mut().enumerate()
        {
            let is_divided = groups.iter().filter(|group| group.rows > 0).count() > 1;
            if !is_divided && self.strata.dimensions[index].compared == 0 {
                continue;
            }
            let mut parts = Vec::from_iter(groups.iter().map(|it| Vec::with_capacity(it.rows)));
            sorted
                .iter()
                .for_each(|&(row, scored)| parts[self.strata.group(index, row)].push(scored));
            for (group, rows) in zip(groups, parts) {
                group.predicted += rows.iter().map(|row| row.p_correct).sum::<f64>();
                for metric in SLICE_METRICS {
                    let Some(estimate) = metric.estimate(&rows, self.learners) else { continue };
                    group.estimates.entry(metric).or_default().add(&estimate);
                }
            }
            gap_test.iter_mut().for_each(|test| test.add(sorted));
        }
    }

    /// The groups that have rows, of the slices that were scored.
    pub fn finish(self) -> Vec<Slice> {
        let (bootstrap, weight) = (Bootstrap::new(self.learners), 1.0 / self.predictions as f64);
        let slice = |(dimension, totals): (&SliceDimension, DimensionTotals)| {
            let scored = zip(&dimension.groups, &totals.groups);
            let mut groups = Vec::from_iter(
                scored.map(|(name, it)| it.scores(name, weight, bootstrap.as_ref())),
            );
            let gap = |metric| {
                let eligible =
                    groups[..dimension.compared].iter().filter(|it| it.learners > Some(1));
                let values = eligible.filter_map(|group| group.metrics.get(&metric).copied());
                Some((metric, Gap::new(metric, values.collect(), totals.gap_test.as_ref())?))
            };
            let gaps = GAP_METRICS.into_iter().filter_map(gap).collect();
            groups.retain(|group| !group.metrics.is_empty());
            (!groups.is_empty()).then(|| Slice { name: dimension.name.clone(), groups, gaps })
        };
        zip(&self.strata.dimensions, self.dimensions).filter_map(slice).collect()
    }
}

impl GroupTotals {
    fn scores(&self, name: &str, weight: f64, bootstrap: Option<&Bootstrap>) -> SliceGroup {
        let metrics = self.estimates.iter().map(|(&metric, sum)| (metric, weight * sum.value));
        let metrics = BTreeMap::from_iter(metrics);
        let influences = self.estimates.values().flat_map(|sum| &sum.influence);
        let influences = Vec::from_iter(influences.map(|sum| (weight * sum) as f32));
        let margins = bootstrap
            .filter(|_| self.learners > 1)
            .map(|it| it.margins(&influences, self.learners));
        let intervals = zip(&metrics, margins.unwrap_or_default())
            .filter(|(_, margin)| *margin > 1e-9)
            .map(|((&metric, &mean), margin)| (metric, metric.interval(mean, margin)));
        SliceGroup {
            name: name.into(),
            rows: self.rows,
            learners: Some(self.learners),
            correct_rate: self.correct as f64 / self.rows as f64,
            predicted_rate: Some(weight * self.predicted / self.rows as f64),
            intervals: intervals.collect(),
            metrics,
        }
    }
}
