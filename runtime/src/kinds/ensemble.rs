//! `tracer` blended with four simple models, which do better where there is little training data.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::best_lr::PastCounts;
use super::elo::{Elo, LearnerRatings};
use super::irt::Irt;
use super::logistic::Logistic;
use super::online::{Forecast, Input, OnlineModel};
use super::sparse::SparseModel;
use super::tracer::Tracer;
use crate::features::logit;
use crate::question::Answer;

#[derive(Serialize, Deserialize)]
pub struct SimpleModels {
    pub elo: Elo,
    pub irt: Irt,
    pub best_lr: SparseModel<PastCounts>,
    /// It reads the first of `tracer`'s inputs, which are those that are not of an image.
    pub logistic: Logistic,
    /// Each one's share of the logit, in that order. A model with none is not run.
    pub weights: [f32; 4],
}

#[derive(Serialize, Deserialize)]
pub struct SimpleState {
    elo: LearnerRatings,
    irt: Vec<f64>,
    best_lr: PastCounts,
}

impl SimpleModels {
    pub fn start(&self) -> SimpleState {
        SimpleState { elo: self.elo.start(), irt: self.irt.start(), best_lr: self.best_lr.start() }
    }

    pub fn logits(&self, state: &SimpleState, input: &Input) -> [f32; 4] {
        let inputs = input.features.len().min(self.logistic.weights.len().saturating_sub(1));
        let without_image = Input { features: &input.features[..inputs], ..*input };
        let predictors: [&dyn Fn() -> Forecast; 4] = [
            &|| self.elo.predict(&state.elo, input),
            &|| self.irt.predict(&state.irt, input),
            &|| self.best_lr.predict(&state.best_lr, input),
            &|| self.logistic.predict(&(), &without_image),
        ];
        let run = |index: usize| logit(predictors[index]().p_correct);
        std::array::from_fn(|index| if self.weights[index] > 0.0 { run(index) } else { 0.0 })
    }

    /// Mixes their `logits` into that of the network and the trees.
    pub fn blend(&self, main: f32, logits: [f32; 4]) -> f32 {
        main + zip(self.weights, logits).map(|(weight, own)| weight * (own - main)).sum::<f32>()
    }

    pub fn observe(&self, state: &mut SimpleState, input: &Input, answer: Answer) {
        let [elo, irt, best_lr, _] = self.weights.map(|weight| weight > 0.0);
        if elo {
            self.elo.observe(&mut state.elo, input, answer);
        }
        if irt {
            self.irt.observe(&mut state.irt, input, answer);
        }
        if best_lr {
            self.best_lr.observe(&mut state.best_lr, input, answer);
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Ensemble {
    pub tracer: Tracer,
    pub simple: SimpleModels,
}

impl OnlineModel for Ensemble {
    type State = (<Tracer as OnlineModel>::State, SimpleState);

    const VARIANT: &str = "+simple";

    fn start(&self) -> Self::State {
        (self.tracer.start(), self.simple.start())
    }

    fn predict(&self, (tracer, simple): &Self::State, input: &Input) -> Forecast {
        let logits = self.simple.logits(simple, input);
        self.tracer.predict_with(tracer, input, |main| self.simple.blend(main, logits))
    }

    fn observe(&self, (tracer, simple): &mut Self::State, input: &Input, answer: Answer) {
        self.tracer.observe(tracer, input, answer);
        self.simple.observe(simple, input, answer);
    }

    fn is_valid(&self) -> bool {
        self.tracer.is_valid() && self.simple.best_lr.is_valid()
    }
}
