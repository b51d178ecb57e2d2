//! Performance Factors Analysis (Pavlik, Cen and Koedinger, 2009).

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Positive;
use crate::dataset::{ConceptId, Prediction};
use crate::features::OutcomeCounts;
use crate::models::api::{Fit, FitMethod, Model, ModelInput, Needs, Predictor, Saved, predictor};
use crate::models::parameters::{Parameters, Subject};
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::classical::{ConceptParameters, attempts_by_concept, sigmoid};

register!("pfa" => Pfa);

const MAX_ITERATIONS: usize = 500;

/// A logistic regression for each concept on the learner's earlier successes and failures with it.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Pfa {
    /// The penalty on a concept's squared distance from the pooled weights.
    l2: Positive,
    /// Read each count as `ln(1 + count)`, so that further attempts add less and less.
    log_counts: bool,
}

impl Default for Pfa {
    fn default() -> Self {
        Self { l2: Positive(10.0), log_counts: false }
    }
}

/// The concept's easiness, and the weights of an earlier success and failure.
type PfaWeights = [f64; 3];

impl Pfa {
    fn factors(&self, past: OutcomeCounts) -> [f64; 3] {
        let scale =
            |count: u32| if self.log_counts { f64::from(count).ln_1p() } else { count.into() };
        [1.0, scale(past.hits), scale(past.misses())]
    }
}

fn logit(weights: &PfaWeights, factors: [f64; 3]) -> f64 {
    weights.iter().zip(factors).map(|(weight, factor)| weight * factor).sum()
}

/// Minimises the penalised log loss by coordinate descent with Newton steps.
fn solve<'a>(
    model: &Pfa,
    sequences: impl Iterator<Item = &'a Vec<bool>>,
    prior: PfaWeights,
    l2: f64,
) -> PfaWeights {
    // Attempts with the same earlier counts have the same inputs, so they are grouped.
    let mut groups: BTreeMap<(u32, u32), OutcomeCounts> = BTreeMap::new();
    for sequence in sequences {
        let mut past = OutcomeCounts::default();
        for &correct in sequence {
            groups.entry((past.seen, past.hits)).or_default().observe(correct);
            past.observe(correct);
        }
    }
    let mut weights = prior;
    for _ in 0..MAX_ITERATIONS {
        let mut largest_step: f64 = 0.0;
        for index in 0..weights.len() {
            let (mut gradient, mut curvature) = (l2 * (weights[index] - prior[index]), l2);
            for (&(seen, hits), outcomes) in &groups {
                let factors = model.factors(OutcomeCounts { seen, hits });
                let (p, count) = (sigmoid(logit(&weights, factors)), f64::from(outcomes.seen));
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
    fn search_space(&self) -> SearchSpace {
        SearchSpace::default()
            .log("model.l2", 0.1..=1000.0)
            .choices("model.log_counts", [false, true])
    }

    fn needs(&self) -> Needs {
        Needs { members: true, candidates: true, ..FitMethod::Statistics.into() }
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let sequences = attempts_by_concept(&fit.train().split);
        let pooled = solve(self, sequences.iter().flatten(), [0.0; 3], 1.0);
        ConceptParameters::save(
            sequences.iter().map(|concept| solve(self, concept.iter(), pooled, self.l2.0)),
            pooled,
            fit.folder,
        )
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        let weights = ConceptParameters::<PfaWeights>::open(saved.folder)?;
        Ok(predictor(move |ModelInput { split, .. }| {
            let mut p_correct = Vec::with_capacity(split.rows());
            for history in split.histories() {
                let mut counts_by_concept: FxHashMap<ConceptId, OutcomeCounts> =
                    FxHashMap::default();
                for (question, answer) in history.steps() {
                    let mean_logit = question.mean_over_members(|member| {
                        let past = counts_by_concept.get(&member).copied().unwrap_or_default();
                        logit(weights.get(member), self.factors(past))
                    });
                    p_correct.push(sigmoid(mean_logit) as f32);
                    let Some(answer) = answer else { continue };
                    for &member in question.members {
                        counts_by_concept.entry(member).or_default().observe(answer.correct);
                    }
                }
            }
            Ok(Prediction::binary(p_correct))
        }))
    }

    fn parameters(&self, saved: &Saved) -> Result<Parameters> {
        let (weights, names) =
            (ConceptParameters::<PfaWeights>::open(saved.folder)?, saved.vocabulary()?);
        let rows = weights.named(&names).map(|(name, weights)| (name, *weights));
        Ok(Parameters::default().with(
            Subject::Concept,
            ["easiness", "successes", "failures"],
            rows,
        ))
    }
}
