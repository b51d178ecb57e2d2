//! Bayesian Knowledge Tracing (Corbett and Anderson, 1995), fitted by expectation-maximisation.

use anyhow::Result;
use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::{Count, Positive};
use crate::dataset::Prediction;
use crate::models::api::{Fit, FitMethod, Model, ModelInput, Needs, Saved};
use crate::models::registry::register;
use crate::models::support::classical::{ByConcept, attempts_by_concept};

register!("bkt" => Bkt);

/// A hidden Markov model for each concept, which a learner either knows or does not.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Bkt {
    /// Whether a known concept can be forgotten, which the original model rules out.
    forgetting: bool,
    /// The rounds of expectation-maximisation.
    iterations: Count,
    /// How many observations' worth each concept's parameters lean on those fitted to all.
    pooling: Positive,
}

impl Default for Bkt {
    fn default() -> Self {
        Self { forgetting: false, iterations: Count(40), pooling: Positive(10.0) }
    }
}

/// Probabilities. The arrays are indexed by the state: 0 for unknown, 1 for known.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Parameters {
    known_at_first: f64,
    /// Of a right answer: the guess rate, and one less the slip rate.
    right: [f64; 2],
    /// Of being known at the next attempt: the learning rate, and one less the forgetting rate.
    known_next: [f64; 2],
}

fn mix(known: f64, by_state: [f64; 2]) -> f64 {
    (1.0 - known) * by_state[0] + known * by_state[1]
}

impl Parameters {
    /// The chance that the concept was known, once the answer is seen.
    fn posterior(&self, known: f64, correct: bool) -> f64 {
        let likelihood = self.right.map(|right| if correct { right } else { 1.0 - right });
        known * likelihood[1] / mix(known, likelihood)
    }

    /// One round of Baum-Welch, with `weight` observations' worth of `prior`.
    fn improve<'a>(
        &self,
        runs: impl Iterator<Item = &'a Vec<bool>>,
        prior: &Self,
        weight: f64,
    ) -> Self {
        // Each is (expected successes, expected trials).
        let count = |rate: f64| (rate * weight, weight);
        let (mut first, mut right, mut next) =
            (count(prior.known_at_first), prior.right.map(count), prior.known_next.map(count));
        let mut filtered = Vec::new();
        for run in runs {
            filtered.clear();
            let mut known = self.known_at_first;
            for &correct in run {
                filtered.push(self.posterior(known, correct));
                known = mix(filtered[filtered.len() - 1], self.known_next);
            }
            // Backwards, `later` is the chance of "known" at the next attempt, given the whole run.
            let mut later: Option<f64> = None;
            for (&now, &correct) in filtered.iter().zip(run).rev() {
                let mut states = [1.0 - now, now];
                if let Some(later) = later {
                    let expected = mix(now, self.known_next).clamp(1e-12, 1.0 - 1e-12);
                    for (state, chance) in states.iter_mut().enumerate() {
                        let to_known = *chance * self.known_next[state] * later / expected;
                        let to_unknown = *chance * (1.0 - self.known_next[state]) * (1.0 - later)
                            / (1.0 - expected);
                        *chance = to_known + to_unknown;
                        next[state] = (next[state].0 + to_known, next[state].1 + *chance);
                    }
                }
                for (tally, chance) in right.iter_mut().zip(states) {
                    *tally = (tally.0 + chance * f64::from(correct), tally.1 + chance);
                }
                later = Some(states[1].min(1.0));
            }
            first = (first.0 + later.unwrap_or(0.0), first.1 + 1.0);
        }
        let rate = |(successes, trials): (f64, f64)| successes / trials;
        Self { known_at_first: rate(first), right: right.map(rate), known_next: next.map(rate) }
    }
}

impl Model for Bkt {
    fn needs(&self) -> Needs {
        FitMethod::Statistics.into()
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let runs = attempts_by_concept(&fit.train().split);
        let solve = |runs: &[Vec<Vec<bool>>], prior: Parameters| {
            let round = |current: Parameters, _| {
                current.improve(runs.iter().flatten(), &prior, self.pooling.0)
            };
            (0..self.iterations.0).fold(prior, round)
        };
        // A rate that starts at exactly 1 stays there.
        let retained = if self.forgetting { 0.95 } else { 1.0 };
        let pooled = solve(
            &runs,
            Parameters { known_at_first: 0.4, right: [0.3, 0.9], known_next: [0.1, retained] },
        );
        ByConcept::save(runs.chunks(1).map(|own| solve(own, pooled)), pooled, fit.folder())
    }

    fn predict(&self, saved: &Saved, ModelInput { split, .. }: &ModelInput) -> Result<Prediction> {
        let parameters = ByConcept::<Parameters>::open(saved.folder)?;
        let mut p_correct = Vec::with_capacity(split.rows());
        for history in split.histories() {
            let mut beliefs = FxHashMap::default();
            for (question, answer) in history.iter() {
                let own = parameters.of(question.concept);
                let known = beliefs.entry(question.concept).or_insert(own.known_at_first);
                p_correct.push(mix(*known, own.right) as f32);
                *known = mix(own.posterior(*known, answer.correct), own.known_next);
            }
        }
        Ok(Prediction::binary(p_correct))
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn the_parameters_of_a_simulated_chain_are_recovered() {
        let truth = Parameters { known_at_first: 0.25, right: [0.2, 0.85], known_next: [0.2, 1.0] };
        let mut rng = crate::rng::stream("bkt", 0);
        let mut run = |_| {
            let mut known = rng.random_bool(truth.known_at_first);
            let attempt = |_| {
                let correct = rng.random_bool(truth.right[usize::from(known)]);
                known = rng.random_bool(truth.known_next[usize::from(known)]);
                correct
            };
            (0..10).map(attempt).collect::<Vec<_>>()
        };
        let runs: Vec<_> = (0..5000).map(&mut run).collect();
        let start = Parameters { known_at_first: 0.5, right: [0.4, 0.7], known_next: [0.05, 1.0] };
        let found = (0..100).fold(start, |current, _| current.improve(runs.iter(), &start, 1.0));
        let flat = bytemuck::cast::<Parameters, [f64; 5]>;
        for (found, truth) in flat(found).into_iter().zip(flat(truth)) {
            assert!((found - truth).abs() < 0.02, "{found} against {truth}");
        }
    }
}
