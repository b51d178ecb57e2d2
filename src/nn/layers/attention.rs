//! Multi-head attention, and the transformer block that the knowledge-tracing models build from it.

use tch::nn::{self, Path};
use tch::{Device, Kind, Tensor};

use super::{dropout, linear};
use crate::nn::kernels::{self, Reach};
use crate::nn::train::trainer::Phase;

/// [batch, time, heads * size] -> [batch, heads, time, size]
pub fn split_heads(input: &Tensor, heads: i64) -> Tensor {
    input.unflatten(-1, [heads, -1]).transpose(1, 2)
}

/// The inverse of [`split_heads`].
pub fn join_heads(input: &Tensor) -> Tensor {
    input.transpose(1, 2).flatten(2, 3)
}

/// Scaled dot-product attention, in which each step sees the keys up to its own.
pub fn causal(query: &Tensor, key: &Tensor, value: &Tensor) -> Tensor {
    kernels::attend(query, key, value, Reach { nearest: 0, decay: None })
}

/// Fused attention with `bias` added to the scores. `scale` is `1 / sqrt(size)` unless given.
pub fn biased(
    query: &Tensor,
    key: &Tensor,
    value: &Tensor,
    bias: &Tensor,
    scale: Option<f64>,
) -> Tensor {
    Tensor::scaled_dot_product_attention(query, key, value, Some(bias), 0.0, false, scale, false)
}

/// The bias that hides whatever is not `visible`.
pub fn bias_for(visible: &Tensor) -> Tensor {
    visible.zeros_like().to_kind(Kind::Float).masked_fill(&visible.logical_not(), f64::NEG_INFINITY)
}

/// [time, time]: how many steps each key lies before each query.
pub fn lags(time: i64, device: Device) -> Tensor {
    let steps = Tensor::arange(time, (Kind::Float, device));
    steps.unsqueeze(1) - steps.unsqueeze(0)
}

/// Says so if `heads` cannot share `width`.
pub fn check_heads(width: usize, heads: usize) -> Result<(), (&'static str, String)> {
    let problem = || ("width", format!("{width} is not a multiple of the {heads} heads"));
    width.is_multiple_of(heads).then_some(()).ok_or_else(problem)
}

#[derive(Clone, Copy)]
pub struct BlockShape {
    pub width: i64,
    pub heads: i64,
    pub dropout: f64,
    /// Whether queries and keys have one projection between them, as in AKT.
    pub tied: bool,
    pub feed_forward: bool,
}

/// Attention and an optional feed-forward layer, each added to its input and then normalised.
pub struct Block {
    shape: BlockShape,
    query: Option<nn::Linear>,
    key: nn::Linear,
    value: nn::Linear,
    output: nn::Linear,
    norm: nn::LayerNorm,
    feed_forward: Option<([nn::Linear; 2], nn::LayerNorm)>,
}

impl Block {
    pub fn new(path: Path, shape: BlockShape) -> Self {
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
        let state = (query + thin(join_heads(&attended).apply(&self.output))).apply(&self.norm);
        match &self.feed_forward {
            Some(([inner, outer], norm)) => {
                (thin(state.apply(inner).relu().apply(outer)) + state).apply(norm)
            }
            None => state,
        }
    }
}

/// Two hidden layers from a knowledge state and a question to a logit, as in AKT and simpleKT.
pub struct Head {
    layers: [nn::Linear; 3],
    dropout: f64,
}

impl Head {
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
