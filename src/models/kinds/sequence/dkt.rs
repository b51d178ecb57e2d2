//! Deep Knowledge Tracing (Piech et al., 2015): <https://arxiv.org/abs/1506.05908>

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Tensor, nn};

use crate::config::{Count, Fraction};
use crate::dataset::Sizes;
use crate::models::registry::register;
use crate::models::support::sequential::{Interactions, Network, SequenceBatch, Sequential};
use crate::nn::Phase;
use crate::nn::layers::{Lstm, Readout, dropout, shift_right};

register!("dkt" => Dkt);

/// An LSTM over concepts and answers, with an output for each concept.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Dkt {
    /// The size of the embeddings and of the state.
    pub width: Count,
    /// The share of the state dropped in training.
    pub dropout: Fraction,
    /// The most answers read at once. A later answer is predicted from at least half as many.
    pub history: Count,
}

impl Default for Dkt {
    fn default() -> Self {
        Self { width: Count(64), dropout: Fraction(0.2), history: Count(200) }
    }
}

pub struct DktNetwork {
    interactions: Interactions,
    lstm: Lstm,
    pub readout: Readout,
    dropout: f64,
}

impl Sequential for Dkt {
    fn history(&self) -> usize {
        self.history.0
    }

    fn network(&self, path: &nn::Path, sizes: Sizes) -> Box<dyn Network> {
        Box::new(DktNetwork::new(self, path, sizes))
    }
}

impl DktNetwork {
    pub fn new(config: &Dkt, path: &nn::Path, sizes: Sizes) -> Self {
        let width = config.width.size();
        Self {
            interactions: Interactions::new(path / "interactions", sizes.concepts, width, 0.3),
            lstm: Lstm::new(path / "lstm", width, width),
            readout: Readout::new(path / "readout", sizes.concepts, width),
            dropout: config.dropout.0,
        }
    }

    /// [batch, time, width]: the state after each step's answer, whole and after dropout.
    pub fn states(&self, steps: &SequenceBatch, phase: Phase) -> (Tensor, Tensor) {
        let states = self.lstm.forward_indexed(&self.interactions.of(steps));
        let dropped = dropout(&states, self.dropout, phase);
        (states, dropped)
    }
}

impl Network for DktNetwork {
    fn logits(&self, steps: &SequenceBatch, phase: Phase) -> Tensor {
        self.readout.forward(&shift_right(&self.states(steps, phase).1), &steps.concept)
    }
}
