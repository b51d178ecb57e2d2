//! sparseKT (Huang et al., SIGIR 2023), with top-k attention.
//!
//! The kept scores go through one softmax. The authors' first code applied a second one to the
//! weights, which gave some to later answers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::nn;

use super::simplekt::{SimpleKt, SimpleKtNetwork};
use crate::config::{Count, Fraction, NonNegative};
use crate::dataset::Sizes;
use crate::models::footprint::Footprint;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::sequence::{Difficulty, SequenceModel, SequenceNetwork};
use crate::nn::kernels::Weighting;
use crate::nn::{Train, layers};

register!("sparsekt" => SparseKt);

/// simpleKT in which each head attends only to the most relevant earlier answers.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct SparseKt {
    /// The size of the embeddings and of the state.
    width: Count,
    /// The number of attention heads, which must divide `width`.
    heads: Count,
    /// The number of blocks.
    layers: Count,
    /// The number of earlier answers that a head attends to.
    top_k: Count,
    /// The fraction of each sublayer's output dropped in training.
    dropout: Fraction,
    /// Whether an item's difficulty is a `scalar` or a `vector`.
    difficulty: Difficulty,
    /// The penalty on each item's squared difficulty, relative to the loss summed over all answers.
    item_l2: NonNegative,
    /// The window length, in answers. Later windows overlap by half, to give each answer context.
    history: Count,
}

impl Default for SparseKt {
    fn default() -> Self {
        let SimpleKt { width, heads, layers, dropout, difficulty, item_l2, history } =
            SimpleKt::default();
        Self { width, heads, layers, top_k: Count(10), dropout, difficulty, item_l2, history }
    }
}

impl SequenceModel for SparseKt {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::transformer(256, 4)
            .with_item_l2()
            .choices("model.difficulty", ["scalar", "vector"])
            .choices("model.top_k", [2, 5, 10, 20])
    }

    fn history(&self) -> usize {
        self.history.0
    }

    fn footprint(&self) -> Footprint {
        Footprint::new(self.width, 8.0, 24.0, self.history).with_layers(self.layers)
    }

    fn train_defaults(&self) -> Train {
        SimpleKt::default().train_defaults()
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        layers::check_heads(self.width.0, self.heads.0)
    }

    fn network(&self, path: &nn::Path, sizes: Sizes) -> Box<dyn SequenceNetwork> {
        let &Self { width, heads, layers, top_k, dropout, difficulty, item_l2, history } = self;
        let dense = SimpleKt { width, heads, layers, dropout, difficulty, item_l2, history };
        Box::new(SimpleKtNetwork::new(&dense, Weighting::TopK(top_k.0), path, sizes))
    }
}
