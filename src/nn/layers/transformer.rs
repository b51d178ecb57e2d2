//! The transformer block of the attention-based knowledge tracing models.

use tch::Tensor;
use tch::nn::{self, Path};

use super::attention::{merge_heads, split_heads};
use super::dropout::dropout;
use super::linear::linear;
use crate::nn::kernels::{self, AttentionOptions};
use crate::nn::phase::Phase;

/// Scaled dot-product attention, in which each step sees the keys up to its own.
pub fn causal_attention(query: &Tensor, key: &Tensor, value: &Tensor) -> Tensor {
    kernels::attend(query, key, value, AttentionOptions { min_lag: 0, decay: None })
}

#[derive(Clone, Copy)]
pub struct TransformerConfig {
    pub width: i64,
    pub heads: i64,
    pub dropout: f64,
    /// Whether queries and keys have one projection between them, as in AKT.
    pub tied: bool,
    pub feed_forward: bool,
}

/// Attention and an optional feed-forward layer, each added to its input and then normalised.
pub struct TransformerBlock {
    shape: TransformerConfig,
    query: Option<nn::Linear>,
    key: nn::Linear,
    value: nn::Linear,
    output: nn::Linear,
    norm: nn::LayerNorm,
    feed_forward: Option<([nn::Linear; 2], nn::LayerNorm)>,
}

impl TransformerBlock {
    pub fn new(path: Path, shape: TransformerConfig) -> Self {
        let square = |name: &str| linear(&path / name, shape.width, shape.width);
        let norm = |name: &str| nn::layer_norm(&path / name, vec![shape.width], Default::default());
        Self {
            shape,
            query: (!shape.tied).then(|| square("query")),
            key: square("key"),
            value: square("value"),
            output: square("output"),
            norm: norm("norm"),
            feed_forward: shape
                .feed_forward
                .then(|| (["inner", "outer"].map(square), norm("last_norm"))),
        }
    }

    /// All are [batch, time, width]. `attend` gets the three projected and split into heads.
    pub fn apply(
        &self,
        [query, key, value]: [&Tensor; 3],
        attend: impl Fn(&Tensor, &Tensor, &Tensor) -> Tensor,
        phase: Phase,
    ) -> Tensor {
        let project = |input: &Tensor, layer| split_heads(&input.apply(layer), self.shape.heads);
        let thin = |input: Tensor| dropout(&input, self.shape.dropout, phase);
        let keys = project(key, &self.key);
        let queries = match &self.query {
            None if std::ptr::eq(query, key) => keys.shallow_clone(),
            layer => project(query, layer.as_ref().unwrap_or(&self.key)),
        };
        let attended = attend(&queries, &keys, &project(value, &self.value));
        let state = (query + thin(merge_heads(&attended).apply(&self.output))).apply(&self.norm);
        match &self.feed_forward {
            Some(([inner, outer], norm)) => {
                (thin(state.apply(inner).relu().apply(outer)) + state).apply(norm)
            }
            None => state,
        }
    }
}
