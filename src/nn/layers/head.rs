//! The prediction head of AKT and simpleKT.

use tch::Tensor;
use tch::nn::{self, Path};

use super::dropout::dropout;
use super::linear::linear;
use crate::nn::phase::Phase;

/// An MLP with two hidden layers that maps a knowledge state and a question to a logit.
pub struct PredictionHead {
    layers: [nn::Linear; 3],
    dropout: f64,
}

impl PredictionHead {
    pub fn new(path: Path, width: i64, dropout: f64) -> Self {
        let layers = [(0, 2 * width, 2 * width), (1, 2 * width, width), (2, width, 1)];
        Self {
            layers: layers.map(|(index, inputs, outputs)| linear(&path / index, inputs, outputs)),
            dropout,
        }
    }

    pub fn logits(&self, knowledge: &Tensor, question: &Tensor, phase: Phase) -> Tensor {
        let [first, second, last] = &self.layers;
        let hidden = dropout(
            &Tensor::cat(&[knowledge, question], -1).apply(first).relu(),
            self.dropout,
            phase,
        );
        hidden.apply(second).relu().apply(last).squeeze_dim(-1)
    }
}
