//! Performance Factors Analysis (Pavlik, Cen and Koedinger, 2009).

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Positive;
use crate::dataset::{ConceptId, Prediction};
use crate::features::OutcomeCounts;
use crate::models::api::{Fit, FitMethod, Model, ModelInput, Needs, Saved};
use crate::models::registry::register;
use crate::models::support::classical::{ByConcept, attempts_by_concept, sigmoid};

register!("pfa" => Pfa);

const MOST_SWEEPS: usize = 500;

/// A logistic regression for each concept on the learner's earlier successes and failures with it.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Pfa {
    /// The penalty on a concept's squared distance from the weights fitted to all.
    l2: Positive,
}

impl Default for Pfa {
    fn default() -> Self {
        Self { l2: Positive(10.0) }
    }
}

/// The concept's easiness, and the worth of a success and of a failure.
type Weights = [f64; 3];

fn factors(past: OutcomeCounts) -> [f64; 3] {
    [1.0, past.hits.into(), past.misses().into()]
}

fn probability(weights: &Weights, factors: [f64; 3]) -> f64 {
    sigmoid(weights.iter().zip(factors).map(|(weight, factor)| weight * factor).sum())
}

/// Minimises the penalised log loss by Newton steps on one weight at a time.
fn solve<'a>(runs: impl Iterator<Item = &'a Vec<bool>>, prior: Weights, l2: f64) -> Weights {
    // Attempts with the same past are one case, with a tally of their outcomes.
    let mut cases: BTreeMap<(u32, u32), OutcomeCounts> = BTreeMap::new();
    for run in runs {
        let mut past = OutcomeCounts::default();
        for &correct in run {
            cases.entry((past.seen, past.hits)).or_default().observe(correct);
            past.observe(correct);
        }
    }
    let mut weights = prior;
    for _ in 0..MOST_SWEEPS {
        let mut largest_step: f64 = 0.0;
        for index in 0..weights.len() {
            let (mut gradient, mut curvature) = (l2 * (weights[index] - prior[index]), l2);
            for (&(seen, hits), outcomes) in &cases {
                let factors = factors(OutcomeCounts { seen, hits });
                let (p, count) = (probability(&weights, factors), f64::from(outcomes.seen));
                gradient += factors[index] * (count * p - f64::from(outcomes.hits));
                curvature += factors[index].powi(2) * count * p * (1.0 - p);
            }
            // Far from the optimum, a full step on a count's weight overshoots.
            let step = (gradient / curvature).clamp(-0.1, 0.1);
            weights[index] -= step;
            largest_step = largest_step.max(step.abs());
        }
        if largest_step < 1e-7 {
            break;
        }
    }
    weights
}

impl Model for Pfa {
    fn needs(&self) -> Needs {
        FitMethod::Statistics.into()
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let runs = attempts_by_concept(&fit.train().split);
        let pooled = solve(runs.iter().flatten(), [0.0; 3], 1.0);
        ByConcept::save(
            runs.iter().map(|own| solve(own.iter(), pooled, self.l2.0)),
            pooled,
            fit.folder(),
        )
    }

    fn predict(&self, saved: &Saved, ModelInput { split, .. }: &ModelInput) -> Result<Prediction> {
        let weights = ByConcept::<Weights>::open(saved.folder)?;
        let mut p_correct = Vec::with_capacity(split.rows());
        for history in split.histories() {
            let mut pasts: FxHashMap<ConceptId, OutcomeCounts> = FxHashMap::default();
            for (question, answer) in history.iter() {
                let past = pasts.entry(question.concept).or_default();
                p_correct.push(probability(weights.of(question.concept), factors(*past)) as f32);
                past.observe(answer.correct);
            }
        }
        Ok(Prediction::binary(p_correct))
    }
}
