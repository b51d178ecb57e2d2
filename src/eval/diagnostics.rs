//! Where and how a run does well or badly: slices, calibration, learning curves and confusions.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::metric::{BINS, Metric, Outcome};
use super::strata::Strata;
use crate::dataset::{Prediction, Split};

pub const SLICE_METRICS: [Metric; 4] =
    [Metric::Auc, Metric::LogLoss, Metric::ErrorAp, Metric::McAccuracy];
const RECALLS: usize = 50;
const SIGHTINGS: usize = 21;
const CONFUSIONS: usize = 12;

/// Everything is a mean over seeds and folds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Diagnostics {
    pub slices: Vec<Slice>,
    /// One for each bin of `p_correct`.
    pub calibration: Vec<Bin>,
    /// The precision for wrong answers, at recalls that rise in equal steps to 1.
    pub precision: Vec<f64>,
    /// One for each number of earlier sightings of the concept, from 0.
    pub learning: Vec<Bin>,
    /// The commonest, where options are concepts.
    pub confusions: Vec<Confusion>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Slice {
    pub name: String,
    pub groups: Vec<Group>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    pub name: String,
    pub rows: usize,
    /// The share of right answers.
    pub right: f64,
    pub metrics: BTreeMap<Metric, f64>,
}

/// Some rows, with the sums of their `p_correct` and of their right answers.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Bin {
    pub rows: f64,
    pub predicted: f64,
    pub right: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Confusion {
    pub concept: String,
    pub picked: String,
    /// How often that option was shown for the concept, and picked.
    pub shown: usize,
    pub times: usize,
    /// How often the run expected it to be picked, if it scores options.
    pub expected: Option<f64>,
}

impl Diagnostics {
    /// `name` gives the name behind a concept's id.
    pub fn new(
        split: &Split,
        predictions: &[Prediction],
        rows: &[usize],
        strata: &Strata,
        name: &dyn Fn(u32) -> String,
    ) -> Self {
        let mut profile = Self {
            slices: (0..strata.dimensions.len()).map(|at| count(split, rows, strata, at)).collect(),
            calibration: vec![Bin::default(); BINS],
            precision: vec![0.0; RECALLS],
            learning: vec![Bin::default(); SIGHTINGS],
            confusions: confusions(split, predictions, rows, name),
        };
        for prediction in predictions {
            let outcome = |&row: &usize| (row, Outcome::of(split, prediction, 0, row));
            let mut sorted: Vec<(usize, Outcome)> = rows.iter().map(outcome).collect();
            sorted.sort_unstable_by(|a, b| {
                a.1.p_correct.total_cmp(&b.1.p_correct).then(a.0.cmp(&b.0))
            });
            profile.add(&sorted, strata, 1.0 / predictions.len() as f64);
        }
        profile.slices.iter_mut().for_each(|slice| slice.groups.retain(|group| group.rows > 0));
        profile.slices.retain(|slice| slice.groups.len() > 1);
        profile
    }

    fn add(&mut self, sorted: &[(usize, Outcome)], strata: &Strata, weight: f64) {
        for (dimension, slice) in self.slices.iter_mut().enumerate() {
            let mut parts: Vec<_> =
                slice.groups.iter().map(|group| Vec::with_capacity(group.rows)).collect();
            let groups = strata.groups(dimension);
            sorted.iter().for_each(|&(row, outcome)| parts[usize::from(groups[row])].push(outcome));
            for (group, part) in slice.groups.iter_mut().zip(parts) {
                for metric in SLICE_METRICS {
                    let Some(estimate) = metric.estimate(&part, 1) else { continue };
                    *group.metrics.entry(metric).or_default() += weight * estimate.value;
                }
            }
        }
        for &(row, Outcome { p_correct, correct, .. }) in sorted {
            let bin = &mut self.calibration[((p_correct * BINS as f64) as usize).min(BINS - 1)];
            for bin in [Some(bin), self.learning.get_mut(usize::from(strata.sightings[row]))]
                .into_iter()
                .flatten()
            {
                bin.rows += weight;
                bin.predicted += weight * p_correct;
                bin.right += weight * f64::from(correct);
            }
        }
        let wrong = |rows: &[(usize, Outcome)]| rows.iter().filter(|row| !row.1.correct).count();
        let (all, mut flagged, mut found, mut reached) = (wrong(sorted).max(1), 0, 0, 0);
        for tie in sorted.chunk_by(|a, b| a.1.p_correct == b.1.p_correct) {
            (flagged, found) = (flagged + tie.len(), found + wrong(tie));
            let from = std::mem::replace(&mut reached, found * RECALLS / all);
            let precision = found as f64 / flagged as f64;
            self.precision[from..reached].iter_mut().for_each(|mean| *mean += weight * precision);
        }
    }
}

/// A slice with its groups' sizes, and no scores yet.
fn count(split: &Split, rows: &[usize], strata: &Strata, dimension: usize) -> Slice {
    let (own, membership) = (&strata.dimensions[dimension], strata.groups(dimension));
    let group =
        |name: &String| Group { name: name.clone(), rows: 0, right: 0.0, metrics: BTreeMap::new() };
    let mut groups: Vec<Group> = own.groups.iter().map(group).collect();
    for &row in rows {
        let group = &mut groups[usize::from(membership[row])];
        group.rows += 1;
        group.right += f64::from(split.columns.correct[row]);
    }
    groups.iter_mut().for_each(|group| group.right /= group.rows.max(1) as f64);
    Slice { name: own.name.clone(), groups }
}

fn confusions(
    split: &Split,
    predictions: &[Prediction],
    rows: &[usize],
    name: &dyn Fn(u32) -> String,
) -> Vec<Confusion> {
    if !split.layout.options_are_concepts {
        return Vec::new();
    }
    let mut counts: FxHashMap<(u32, u32), usize> = FxHashMap::default();
    for &row in rows {
        let (question, answer) = (split.question(row), split.answer(row));
        let picked = answer.pick.filter(|_| !answer.correct).map(|pick| question.options[pick]);
        if let Some(picked) = picked.filter(|&picked| Some(picked) != split.known.nota) {
            *counts.entry((question.concept.0, picked.0)).or_default() += 1;
        }
    }
    let mut pairs = Vec::from_iter(counts);
    pairs.sort_by_key(|&(pair, times)| (std::cmp::Reverse(times), pair));
    let describe = |((concept, picked), times): ((u32, u32), usize)| {
        let place = |&row: &usize| {
            let question = split.question(row);
            question.distractors().find(|(_, option)| option.0 == picked).map(|(at, _)| (row, at))
        };
        let own = rows.iter().filter(|&&row| split.columns.concept[row] == concept);
        let shown: Vec<(usize, usize)> = own.filter_map(place).collect();
        let each = predictions.iter().flat_map(|prediction| {
            shown.iter().map(|&(row, at)| Some(f64::from(prediction.options(split, row)?[at])))
        });
        let expected = each.sum::<Option<f64>>().map(|total| total / predictions.len() as f64);
        Confusion {
            concept: name(concept),
            picked: name(picked),
            shown: shown.len(),
            times,
            expected,
        }
    };
    pairs.into_iter().take(CONFUSIONS).map(describe).collect()
}
