//! Bayesian Knowledge Tracing (Corbett and Anderson, 1995), fitted by expectation-maximisation.

use anyhow::Result;
use cb_runtime::kinds::bkt::{self, BktParameters, marginalise};
use cb_runtime::kinds::{Exported, OnlineModel};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::{Count, Positive, Share};
use crate::models::api::{Fit, FitMethod, Model, Needs, Predictor, Saved};
use crate::models::parameters::{Parameters, Subject};
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::classical::{ConceptParameters, attempts_by_concept};
use crate::models::support::online::replay;
use crate::plural::counted;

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
    /// The highest chance of a right answer on a concept that is not known. 0.3 is usual.
    max_guess: Share,
    /// The highest chance of a wrong answer on a concept that is known. 0.1 is usual.
    max_slip: Share,
}

impl Default for Bkt {
    fn default() -> Self {
        Self {
            forgetting: false,
            iterations: Count(40),
            pooling: Positive(10.0),
            max_guess: Share(1.0),
            max_slip: Share(1.0),
        }
    }
}

impl Bkt {
    /// Each rate is maximised on its own, so clamping it gives the best fit within the bounds.
    fn bounded(&self, parameters: BktParameters) -> BktParameters {
        let [guess, mastered] = parameters.p_correct;
        let p_correct = [guess.min(self.max_guess.0), mastered.max(1.0 - self.max_slip.0)];
        BktParameters { p_correct, ..parameters }
    }
}

/// Why a concept's hidden state cannot be read as mastery (Baker, Corbett and Aleven, 2008).
fn degeneracy(concept: &BktParameters) -> Option<&'static str> {
    match concept.p_correct {
        [guess, _] if guess > 0.5 => Some("high_guess"),
        [_, mastered] if mastered < 0.5 => Some("high_slip"),
        _ => None,
    }
}

fn open(saved: &Saved) -> Result<bkt::Bkt> {
    ConceptParameters::open(saved.folder)?.by_concept().map(bkt::Bkt)
}

/// One Baum-Welch iteration, with `weight` pseudo-observations from `prior`.
fn em_step<'a>(
    current: &BktParameters,
    sequences: impl Iterator<Item = &'a Vec<bool>>,
    prior: &BktParameters,
    weight: f64,
) -> BktParameters {
    // Each is (expected successes, expected trials).
    let count = |rate: f64| (rate * weight, weight);
    let (mut init, mut p_correct, mut next) =
        (count(prior.p_init), prior.p_correct.map(count), prior.p_known_next.map(count));
    let mut filtered = Vec::new();
    for sequence in sequences {
        filtered.clear();
        let mut known = current.p_init;
        for &correct in sequence {
            filtered.push(current.posterior(known, correct));
            known = marginalise(filtered[filtered.len() - 1], current.p_known_next);
        }
        // Backward pass. `smoothed_next` is P(known at the next attempt | whole sequence).
        let mut smoothed_next: Option<f64> = None;
        for (&filtered_known, &correct) in filtered.iter().zip(sequence).rev() {
            let mut states = [1.0 - filtered_known, filtered_known];
            if let Some(smoothed_next) = smoothed_next {
                let expected =
                    marginalise(filtered_known, current.p_known_next).clamp(1e-12, 1.0 - 1e-12);
                for (state, probability) in states.iter_mut().enumerate() {
                    let to_known =
                        *probability * current.p_known_next[state] * smoothed_next / expected;
                    let to_unknown =
                        *probability * (1.0 - current.p_known_next[state]) * (1.0 - smoothed_next)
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
    BktParameters {
        p_init: rate(init),
        p_correct: p_correct.map(rate),
        p_known_next: next.map(rate),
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
                self.bounded(em_step(&current, sequences.iter().flatten(), &prior, self.pooling.0))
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
        open(saved).map(replay)
    }

    fn export(&self, saved: &Saved) -> Result<Exported> {
        Ok(open(saved)?.export())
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
        let flags = Vec::from_iter(fitted.named(&names).map(|(_, concept)| degeneracy(concept)));
        let (flagged, all) = (flags.iter().flatten().count(), flags.len());
        let mut parameters =
            Parameters::default().with(Subject::Concept, columns, rows).with_flags(flags);
        let text = format!(
            "{{}} of {all} concepts [has|have] a guess or a slip over 0.5, so [its|their] fit cannot \
             be read as mastery; model.max_guess = 0.3 and model.max_slip = 0.1 bound them"
        );
        parameters.warning = (flagged > 0).then(|| counted(flagged, &text));
        Ok(parameters)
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
            (0..100).fold(start, |current, _| em_step(&current, sequences.iter(), &start, 1.0));
        let flat = bytemuck::cast::<BktParameters, [f64; 5]>;
        for (found, truth) in flat(found).into_iter().zip(flat(truth)) {
            assert!((found - truth).abs() < 0.02, "{found} against {truth}");
        }
    }
}
