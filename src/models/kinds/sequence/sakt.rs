//! Self-Attentive Knowledge Tracing (Pandey and Karypis, 2019): <https://arxiv.org/abs/1907.06837>

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Tensor, nn};

use crate::config::{Count, Fraction, Positive};
use crate::dataset::Sizes;
use crate::models::api::Needs;
use crate::models::footprint::Footprint;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::sequence::{
    InteractionEmbedding, SequenceBatch, SequenceModel, SequenceNetwork, network_needs,
};
use crate::nn::layers::{
    self, Embedding, TransformerBlock, TransformerConfig, linear, shift_right,
};
use crate::nn::{Phase, Train};

register!("sakt" => Sakt);

/// Attention from the concept asked to the earlier answers.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Sakt {
    /// The size of the embeddings and of the state.
    width: Count,
    /// The number of attention heads, which must divide `width`.
    heads: Count,
    /// The number of blocks.
    layers: Count,
    /// The fraction of each sublayer's output dropped in training.
    dropout: Fraction,
    /// The window length, in answers. Later windows overlap by half, to give each answer context.
    history: Count,
}

impl Default for Sakt {
    fn default() -> Self {
        Self {
            width: Count(64),
            heads: Count(4),
            layers: Count(1),
            dropout: Fraction(0.2),
            history: Count(200),
        }
    }
}

struct SaktNetwork {
    concepts: Embedding,
    interactions: InteractionEmbedding,
    /// [history, width]
    positions: Tensor,
    blocks: Vec<TransformerBlock>,
    output: nn::Linear,
}

impl SequenceModel for Sakt {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::transformer(256, 4)
    }

    fn history(&self) -> usize {
        self.history.0
    }

    /// It learns an embedding for each position in a window.
    fn needs(&self) -> Needs {
        Needs { any_window: false, ..network_needs() }
    }

    fn footprint(&self) -> Footprint {
        Footprint::new(self.width, 6.0, 20.0, self.history).with_layers(self.layers)
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        layers::check_heads(self.width.0, self.heads.0)
    }

    fn train_defaults(&self) -> Train {
        Train { lr: Positive(6e-3), ..Train::default() }
    }

    fn network(&self, path: &nn::Path, sizes: Sizes) -> Box<dyn SequenceNetwork> {
        let (width, heads) = (self.width.size(), self.heads.size());
        let config = TransformerConfig {
            width,
            heads,
            dropout: self.dropout.0,
            tied: false,
            feed_forward: true,
        };
        Box::new(SaktNetwork {
            concepts: Embedding::new(path / "concepts", sizes.concepts, width, 0.3),
            interactions: InteractionEmbedding::new(
                path / "interactions",
                sizes.concepts,
                width,
                0.3,
            ),
            positions: path.randn("positions", &[self.history.size(), width], 0.0, 0.05),
            blocks: (0..self.layers.0)
                .map(|index| TransformerBlock::new(path / "blocks" / index, config))
                .collect(),
            output: linear(path / "output", width, 1),
        })
    }
}

impl SequenceNetwork for SaktNetwork {
    fn logits(&self, batch: &SequenceBatch, phase: Phase) -> Tensor {
        // The answers are shifted by one step, so causal attention sees only earlier ones.
        let earlier = shift_right(&self.interactions.forward(batch).gather())
            + self.positions.narrow(0, 0, batch.seq_len());
        let attend = |query: Tensor, block: &TransformerBlock| {
            block.apply([&query, &earlier, &earlier], layers::causal_attention, phase)
        };
        self.blocks
            .iter()
            .fold(batch.members().embed(&self.concepts), attend)
            .apply(&self.output)
            .squeeze_dim(-1)
    }
}
