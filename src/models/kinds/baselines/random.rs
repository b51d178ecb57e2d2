//! Seeded guesses.

use anyhow::Result;
use rand::RngExt;
use rand::distr::Open01;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::dataset::Prediction;
use crate::models::api::{
    Fit, FitMethod, Model, ModelInput, Needs, PredictionTarget, Predictor, Saved, predictor,
};
use crate::models::registry::register;
use crate::{json, rng};

register!("random" => Random);

const SEED_FILE: &str = "seed.json";

/// Probabilities drawn at random for each row.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Random {
    /// What to guess; unless set, `choice` where the data has options.
    task: Option<RandomTask>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum RandomTask {
    /// A probability for each option.
    Choice,
    /// A probability of being right.
    Binary,
}

impl Model for Random {
    fn needs(&self) -> Needs {
        let target = if self.task == Some(RandomTask::Choice) {
            PredictionTarget::Choice
        } else {
            PredictionTarget::Answer
        };
        Needs { target, candidates: true, ..FitMethod::SeedOnly.into() }
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        json::write(&fit.folder.join(SEED_FILE), &fit.seed)
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        let seed = json::read(&saved.folder.join(SEED_FILE))?;
        Ok(predictor(move |ModelInput { split, .. }| {
            let is_choice = split.has_options() && self.task != Some(RandomTask::Binary);
            // A stream for each learner, so that a row's draw does not depend on other learners.
            let mut draws = split.histories().flat_map(|history| {
                let mut stream = rng::named_stream("guess", seed, history.learner);
                history.steps().flat_map(move |(question, answer)| {
                    let count = if is_choice { question.options.len() } else { 1 };
                    // A candidate gets the next draws, and leaves them for the next row too.
                    let mut copy = stream.clone();
                    let stream = if answer.is_some() { &mut stream } else { &mut copy };
                    Vec::from_iter((0..count).map(|_| stream.sample::<f32, _>(Open01)))
                })
            });
            Ok(if is_choice {
                Prediction::from_weights(split, |_, weights| {
                    weights.iter_mut().zip(&mut draws).for_each(|(weight, draw)| *weight = draw);
                })
            } else {
                Prediction::binary(draws.collect())
            })
        }))
    }
}
