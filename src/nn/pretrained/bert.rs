//! The BERT encoder (Devlin et al., 2019): <https://arxiv.org/abs/1810.04805>
//!
//! Variables have Hugging Face's names. Attention weights get no dropout, which the fused kernel
//! does not offer on a CPU.

use serde::{Deserialize, Serialize};
use tch::Tensor;
use tch::nn::{self, Init, Path};

use super::load::Architecture;
use crate::nn::layers::{biased_attention, dropout, lookup, merge_heads, split_heads};
use crate::nn::phase::Phase;

const SPREAD: f64 = 0.02;

/// The fields of a `config.json` that decide the shapes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BertConfig {
    pub hidden_size: i64,
    pub num_hidden_layers: usize,
    pub num_attention_heads: i64,
    pub intermediate_size: i64,
    pub max_position_embeddings: i64,
    pub type_vocab_size: i64,
    #[serde(default = "BertConfig::default_epsilon")]
    pub layer_norm_eps: f64,
}

impl BertConfig {
    pub fn default_epsilon() -> f64 {
        1e-12
    }
}

impl Architecture for BertConfig {
    const REQUIRES: &[(&str, &str)] =
        &[("model_type", "bert"), ("hidden_act", "gelu"), ("position_embedding_type", "absolute")];
    const TOKENS: &str = "embeddings.word_embeddings.weight";
}

/// A projection whose output is added to the residual stream, which is then normalised.
struct Output {
    dense: nn::Linear,
    norm: nn::LayerNorm,
}

struct Layer {
    /// Query, key and value.
    projections: [nn::Linear; 3],
    attended: Output,
    intermediate: nn::Linear,
    output: Output,
}

pub struct Bert {
    /// Of tokens, positions and segments.
    embeddings: [Tensor; 3],
    norm: nn::LayerNorm,
    layers: Vec<Layer>,
    heads: i64,
    dropout: f64,
}

impl Bert {
    pub fn new(path: &Path, shape: &BertConfig, tokens: usize, dropout: f64) -> Self {
        let (width, inner) = (shape.hidden_size, shape.intermediate_size);
        let dense = |path: Path, inputs, outputs| {
            let (ws_init, bs_init) =
                (Init::Randn { mean: 0.0, stdev: SPREAD }, Some(Init::Const(0.0)));
            nn::linear(path, inputs, outputs, nn::LinearConfig { ws_init, bs_init, bias: true })
        };
        let norm = |path: &Path| {
            let config = nn::LayerNormConfig { eps: shape.layer_norm_eps, ..Default::default() };
            nn::layer_norm(path / "LayerNorm", vec![width], config)
        };
        let output = |path: Path, inputs| Output {
            dense: dense(&path / "dense", inputs, width),
            norm: norm(&path),
        };
        let layer = |index: usize| {
            let path = path / "encoder" / "layer" / index;
            Layer {
                projections: ["query", "key", "value"]
                    .map(|name| dense(&path / "attention" / "self" / name, width, width)),
                attended: output(&path / "attention" / "output", width),
                intermediate: dense(&path / "intermediate" / "dense", width, inner),
                output: output(&path / "output", inner),
            }
        };
        let tables = [
            ("word_embeddings", tokens as i64),
            ("position_embeddings", shape.max_position_embeddings),
            ("token_type_embeddings", shape.type_vocab_size),
        ];
        Self {
            embeddings: tables.map(|(name, rows)| {
                (path / "embeddings" / name).randn("weight", &[rows, width], 0.0, SPREAD)
            }),
            norm: norm(&(path / "embeddings")),
            layers: (0..shape.num_hidden_layers).map(layer).collect(),
            heads: shape.num_attention_heads,
            dropout,
        }
    }

    /// The final states of the `last` so many tokens, [batch, last, width], from [batch, time]
    /// tokens, positions and segments, and a [batch, 1, time, time] attention bias.
    pub fn encode(&self, ids: [&Tensor; 3], bias: &Tensor, last: i64, phase: Phase) -> Tensor {
        let [tokens, positions, segments] =
            [0, 1, 2].map(|sort| lookup(&self.embeddings[sort], ids[sort]));
        let mut state =
            dropout(&(tokens + positions + segments).apply(&self.norm), self.dropout, phase);
        let add = |residual: &Tensor, update: Tensor, Output { dense, norm }: &Output| {
            (dropout(&update.apply(dense), self.dropout, phase) + residual).apply(norm)
        };
        for (index, layer) in self.layers.iter().enumerate() {
            // The top layer's other outputs would go unread.
            let first = if index + 1 == self.layers.len() { -last } else { 0 };
            let (wanted, bias) = (state.slice(1, first, None, 1), bias.slice(2, first, None, 1));
            let [query, key, value] = &layer.projections;
            let heads =
                |input: &Tensor, projection| split_heads(&input.apply(projection), self.heads);
            let attended = biased_attention(
                &heads(&wanted, query),
                &heads(&state, key),
                &heads(&state, value),
                &bias,
                None,
            );
            let mixed = add(&wanted, merge_heads(&attended), &layer.attended);
            state = add(&mixed, mixed.apply(&layer.intermediate).gelu("none"), &layer.output);
        }
        state
    }
}
