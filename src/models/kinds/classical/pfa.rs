//! Performance Factors Analysis (Pavlik, Cen and Koedinger, 2009).

use std::collections::BTreeMap;

use anyhow::Result;
use cb_runtime::kinds::pfa::{self, PfaWeights, factors, logit};
use cb_runtime::kinds::{Exported, OnlineModel, sigmoid};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Positive;
use crate::features::OutcomeCounts;
use crate::models::api::{Fit, FitMethod, Model, Needs, Predictor, Saved};
use crate::models::parameters::{Parameters, Subject};
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::classical::{ConceptParameters, attempts_by_concept};
use crate::models::support::online::replay;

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

impl Pfa {
    fn open(&self, saved: &Saved) -> Result<pfa::Pfa> {
        let weights = ConceptParameters::open(saved.folder)?.by_concept()?;
        Ok(pfa::Pfa { weights, log_counts: self.log_counts })
    }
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
                let factors = factors(OutcomeCounts { seen, hits }, model.log_counts);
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
        self.open(saved).map(replay)
    }

    fn export(&self, saved: &Saved) -> Result<Exported> {
        Ok(self.open(saved)?.export())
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
