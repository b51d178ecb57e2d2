//! Deep Knowledge Tracing (Piech et al., 2015): <https://arxiv.org/abs/1506.05908>

use anyhow::Result;
use cb_runtime::kinds::{Exported, OnlineModel, dkt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Tensor, nn};

use crate::config::{Count, Fraction, Positive};
use crate::dataset::Sizes;
use crate::models::footprint::Footprint;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::sequence::{
    Candidates, InteractionEmbedding, SequenceBatch, SequenceModel, SequenceNetwork,
};
use crate::models::support::weights::Weights;
use crate::nn::layers::{Lstm, Readout, dropout};
use crate::nn::{Phase, Train};

register!("dkt" => Dkt);

/// An LSTM over concepts and answers, with an output for each concept.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Dkt {
    /// The size of the embeddings and of the state.
    pub width: Count,
    /// The fraction of the state dropped in training.
    pub dropout: Fraction,
    /// The window length, in answers. Later windows overlap by half, to give each answer context.
    pub history: Count,
}

impl Default for Dkt {
    fn default() -> Self {
        Self { width: Count(64), dropout: Fraction(0.2), history: Count(200) }
    }
}

pub struct DktNetwork {
    interactions: InteractionEmbedding,
    lstm: Lstm,
    pub readout: Readout,
    dropout: f64,
}

impl SequenceModel for Dkt {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::network(256)
    }

    fn history(&self) -> usize {
        self.history.0
    }

    fn footprint(&self) -> Footprint {
        Footprint::new(self.width, 8.0, 14.0, self.history)
    }

    fn candidates(&self) -> Candidates {
        Candidates::ShareWindow
    }

    fn train_defaults(&self) -> Train {
        Train { lr: Positive(6e-3), ..Train::default() }
    }

    fn network(&self, path: &nn::Path, sizes: Sizes) -> Box<dyn SequenceNetwork> {
        Box::new(DktNetwork::new(self, path, sizes))
    }

    fn export(&self, weights: &Weights) -> Result<Exported> {
        let model = dkt::Dkt {
            history: self.history.0,
            pairs: weights.embedding("interactions.pairs")?,
            answers: weights.embedding("interactions.answers")?,
            lstm: weights.lstm("lstm")?,
            readout: weights.readout("readout")?,
        };
        Ok(model.export())
    }
}

impl DktNetwork {
    pub fn new(config: &Dkt, path: &nn::Path, sizes: Sizes) -> Self {
        let width = config.width.size();
        Self {
            interactions: InteractionEmbedding::new(
                path / "interactions",
                sizes.concepts,
                width,
                0.3,
            ),
            lstm: Lstm::new(path / "lstm", width, width),
            readout: Readout::new(path / "readout", sizes.concepts, width),
            dropout: config.dropout.0,
        }
    }

    /// [batch, time, width]: the state after each step's answer, before and after dropout.
    pub fn states(&self, batch: &SequenceBatch, phase: Phase) -> (Tensor, Tensor) {
        let states = self.lstm.forward_indexed(&self.interactions.forward(batch));
        let dropped = dropout(&states, self.dropout, phase);
        (states, dropped)
    }
}

impl SequenceNetwork for DktNetwork {
    fn logits(&self, batch: &SequenceBatch, phase: Phase) -> Tensor {
        self.readout
            .forward_mean(&batch.states_before(&self.states(batch, phase).1), batch.members())
    }
}
