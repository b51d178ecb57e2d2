//! Bayesian Knowledge Tracing (Corbett and Anderson, 1995), fitted by expectation-maximisation.

use anyhow::Result;
use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::{Count, Positive};
use crate::dataset::Prediction;
use crate::models::api::{Fit, FitMethod, Model, ModelInput, Needs, Predictor, Saved, predictor};
use crate::models::parameters::{Parameters, Subject};
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::classical::{ConceptParameters, attempts_by_concept};

register!("bkt" => Bkt);

/// A hidden Markov model for each concept, which a learner either knows or does not.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Bkt {
    /// Whether a known concept can be forgotten, which the original model rules out.
    forgetting: bool,
    /// The number of iterations of expectation-maximisation.
    iterations: Count,
    /// The strength, in pseudo-observations, of each concept's shrinkage towards the pooled fit.
    pooling: Positive,
}

impl Default for Bkt {
    fn default() -> Self {
        Self { forgetting: false, iterations: Count(40), pooling: Positive(10.0) }
    }
}

/// The arrays are indexed by the state: 0 for unknown, 1 for known.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct BktParameters {
    /// P(known at the first attempt).
    p_init: f64,
    /// P(correct): the guess rate, and 1 - the slip rate.
    p_correct: [f64; 2],
    /// P(known at the next attempt): the learning rate, and 1 - the forgetting rate.
    p_known_next: [f64; 2],
}

fn marginalise(known: f64, by_state: [f64; 2]) -> f64 {
    (1.0 - known) * by_state[0] + known * by_state[1]
}

impl BktParameters {
    /// The probability that the concept was known, given the answer.
    fn posterior(&self, known: f64, correct: bool) -> f64 {
        let likelihood =
            self.p_correct.map(|p_correct| if correct { p_correct } else { 1.0 - p_correct });
        known * likelihood[1] / marginalise(known, likelihood)
    }

    /// One Baum-Welch iteration, with `weight` pseudo-observations from `prior`.
    fn em_step<'a>(
        &self,
        sequences: impl Iterator<Item = &'a Vec<bool>>,
        prior: &Self,
        weight: f64,
    ) -> Self {
        // Each is (expected successes, expected trials).
        let count = |rate: f64| (rate * weight, weight);
        let (mut init, mut p_correct, mut next) =
            (count(prior.p_init), prior.p_correct.map(count), prior.p_known_next.map(count));
        let mut filtered = Vec::new();
        for sequence in sequences {
            filtered.clear();
            let mut known = self.p_init;
            for &correct in sequence {
                filtered.push(self.posterior(known, correct));
                known = marginalise(filtered[filtered.len() - 1], self.p_known_next);
            }
            // Backward pass. `smoothed_next` is P(known at the next attempt | whole sequence).
            let mut smoothed_next: Option<f64> = None;
            for (&filtered_known, &correct) in filtered.iter().zip(sequence).rev() {
                let mut states = [1.0 - filtered_known, filtered_known];
                if let Some(smoothed_next) = smoothed_next {
                    let expected =
                        marginalise(filtered_known, self.p_known_next).clamp(1e-12, 1.0 - 1e-12);
                    for (state, probability) in states.iter_mut().enumerate() {
                        let to_known =
                            *probability * self.p_known_next[state] * smoothed_next / expected;
                        let to_unknown =
                            *probability * (1.0 - self.p_known_next[state]) * (1.0 - smoothed_next)
                                / (1.0 - expected);
                        *probability = to_known + to_unknown;
                        next[state] = (next[state].0 + to_known, next[state].1 + *probability);
                    }
                }
                for (counts, probability) in p_correct.iter_mut().zip(states) {
                    *counts = (counts.0 + probability * f64::from(correct), counts.1 + probability);
                }
                smoothed_next = Some(states[1].min(1.0));
            }
            init = (init.0 + smoothed_next.unwrap_or(0.0), init.1 + 1.0);
        }
        let rate = |(successes, trials): (f64, f64)| successes / trials;
        Self { p_init: rate(init), p_correct: p_correct.map(rate), p_known_next: next.map(rate) }
    }
}

impl Model for Bkt {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::default()
            .choices("model.forgetting", [false, true])
            .log("model.pooling", 0.1..=1000.0)
    }

    fn needs(&self) -> Needs {
        Needs { members: true, candidates: true, ..FitMethod::Statistics.into() }
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let sequences = attempts_by_concept(&fit.train().split);
        let solve = |sequences: &[Vec<Vec<bool>>], prior: BktParameters| {
            let iterate = |current: BktParameters, _| {
                current.em_step(sequences.iter().flatten(), &prior, self.pooling.0)
            };
            (0..self.iterations.0).fold(prior, iterate)
        };
        // A rate that starts at exactly 1 stays there.
        let retained = if self.forgetting { 0.95 } else { 1.0 };
        let pooled = solve(
            &sequences,
            BktParameters { p_init: 0.4, p_correct: [0.3, 0.9], p_known_next: [0.1, retained] },
        );
        ConceptParameters::save(
            sequences.chunks(1).map(|concept| solve(concept, pooled)),
            pooled,
            fit.folder,
        )
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        let parameters = ConceptParameters::<BktParameters>::open(saved.folder)?;
        Ok(predictor(move |ModelInput { split, .. }| {
            let mut p_correct = Vec::with_capacity(split.rows());
            for history in split.histories() {
                let mut beliefs = FxHashMap::default();
                for (question, answer) in history.steps() {
                    p_correct.push(question.mean_over_members(|member| {
                        let concept = parameters.get(member);
                        let known = beliefs.get(&member).unwrap_or(&concept.p_init);
                        marginalise(*known, concept.p_correct)
                    }) as f32);
                    let Some(answer) = answer else { continue };
                    for &member in question.members {
                        let concept = parameters.get(member);
                        let known = beliefs.entry(member).or_insert(concept.p_init);
                        *known = marginalise(
                            concept.posterior(*known, answer.correct),
                            concept.p_known_next,
                        );
                    }
                }
            }
            Ok(Prediction::binary(p_correct))
        }))
    }

    fn parameters(&self, saved: &Saved) -> Result<Parameters> {
        let (fitted, names) = (ConceptParameters::open(saved.folder)?, saved.vocabulary()?);
        let rows = fitted.named(&names).map(|(name, concept)| {
            let &BktParameters { p_init, p_correct, p_known_next } = concept;
            (
                name,
                [p_init, p_known_next[0], p_correct[0], 1.0 - p_correct[1], 1.0 - p_known_next[1]],
            )
        });
        let columns = ["prior", "learn", "guess", "slip", "forget"];
        Ok(Parameters::default().with(Subject::Concept, columns, rows))
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn the_parameters_of_a_simulated_chain_are_recovered() {
        let truth =
            BktParameters { p_init: 0.25, p_correct: [0.2, 0.85], p_known_next: [0.2, 1.0] };
        let mut rng = crate::rng::stream("bkt", 0);
        let mut sequence = |_| {
            let mut known = rng.random_bool(truth.p_init);
            let attempt = |_| {
                let correct = rng.random_bool(truth.p_correct[usize::from(known)]);
                known = rng.random_bool(truth.p_known_next[usize::from(known)]);
                correct
            };
            (0..10).map(attempt).collect::<Vec<_>>()
        };
        let sequences: Vec<_> = (0..5000).map(&mut sequence).collect();
        let start = BktParameters { p_init: 0.5, p_correct: [0.4, 0.7], p_known_next: [0.05, 1.0] };
        let found =
            (0..100).fold(start, |current, _| current.em_step(sequences.iter(), &start, 1.0));
        let flat = bytemuck::cast::<BktParameters, [f64; 5]>;
        for (found, truth) in flat(found).into_iter().zip(flat(truth)) {
            assert!((found - truth).abs() < 0.02, "{found} against {truth}");
        }
    }
}
