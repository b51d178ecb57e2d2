//! The transformer block of the attention-based knowledge tracing models.

use tch::Tensor;
use tch::nn::{self, Path};

use super::attention::{merge_heads, split_heads};
use super::dropout::dropout;
use super::linear::linear;
use crate::nn::kernels::{self, AttentionOptions};
use crate::nn::phase::Phase;

/// Scaled dot-product attention, in which each step attends to itself and earlier steps.
pub fn causal_attention(query: &Tensor, key: &Tensor, value: &Tensor) -> Tensor {
    kernels::attend(query, key, value, AttentionOptions::default())
}

#[derive(Clone, Copy)]
pub struct TransformerConfig {
    pub width: i64,
    pub heads: i64,
    pub dropout: f64,
    /// Whether queries and keys share one projection, as in AKT.
    pub tied: bool,
    pub feed_forward: bool,
}

/// Attention and an optional feed-forward layer, each with a residual connection and then
/// layer normalisation.
pub struct TransformerBlock {
    config: TransformerConfig,
    query: Option<nn::Linear>,
    key: nn::Linear,
    value: nn::Linear,
    output: nn::Linear,
    norm: nn::LayerNorm,
    feed_forward: Option<([nn::Linear; 2], nn::LayerNorm)>,
}

impl TransformerBlock {
    pub fn new(path: Path, config: TransformerConfig) -> Self {
        let projection = |name: &str| linear(&path / name, config.width, config.width);
        let norm =
            |name: &str| nn::layer_norm(&path / name, vec![config.width], Default::default());
        Self {
            config,
            query: (!config.tied).then(|| projection("query")),
            key: projection("key"),
            value: projection("value"),
            output: projection("output"),
            norm: norm("norm"),
            feed_forward: config
                .feed_forward
                .then(|| (["inner", "outer"].map(projection), norm("last_norm"))),
        }
    }

    /// Starts the queries and the keys as multiples of their inputs, so that a step first attends
    /// to those that resemble it.
    pub fn attending_to_similar(self, gain: f64) -> Self {
        for projection in self.query.iter().chain([&self.key]) {
            let (mut weights, width) = (projection.ws.shallow_clone(), self.config.width);
            let identity = Tensor::eye(width, (weights.kind(), weights.device()));
            tch::no_grad(|| weights.copy_(&(identity * gain)));
        }
        self
    }

    /// The inputs are [batch, time, width]. `attend` receives them projected and split into heads.
    pub fn apply(
        &self,
        [query, key, value]: [&Tensor; 3],
        attend: impl Fn(&Tensor, &Tensor, &Tensor) -> Tensor,
        phase: Phase,
    ) -> Tensor {
        self.apply_each(&[query], [key, value], attend, phase).remove(0)
    }

    /// Like [`Self::apply`] for each of `queries`, which may be one vector for all steps.
    pub fn apply_each(
        &self,
        queries: &[&Tensor],
        [key, value]: [&Tensor; 2],
        attend: impl Fn(&Tensor, &Tensor, &Tensor) -> Tensor,
        phase: Phase,
    ) -> Vec<Tensor> {
        let (keys, values) = (self.keys(key), self.values(value));
        let output = |&query: &&Tensor| {
            let projected = match &self.query {
                None if std::ptr::eq(query, key) => keys.shallow_clone(),
                layer => {
                    let projected = query.apply(layer.as_ref().unwrap_or(&self.key));
                    split_heads(&projected.expand_as(key), self.config.heads)
                }
            };
            self.add_attended(query, &attend(&projected, &keys, &values), phase)
        };
        queries.iter().map(output).collect()
    }

    /// The keys of `input`, split into heads.
    pub fn keys(&self, input: &Tensor) -> Tensor {
        split_heads(&input.apply(&self.key), self.config.heads)
    }

    /// Its values, likewise.
    pub fn values(&self, input: &Tensor) -> Tensor {
        split_heads(&input.apply(&self.value), self.config.heads)
    }

    /// What follows the attention: `query` is its input, and `attended` its heads' outputs.
    pub fn add_attended(&self, query: &Tensor, attended: &Tensor, phase: Phase) -> Tensor {
        let with_dropout = |input: Tensor| dropout(&input, self.config.dropout, phase);
        let state =
            (query + with_dropout(merge_heads(attended).apply(&self.output))).apply(&self.norm);
        match &self.feed_forward {
            Some(([inner, outer], norm)) => {
                (with_dropout(state.apply(inner).relu().apply(outer)) + state).apply(norm)
            }
            None => state,
        }
    }
}
