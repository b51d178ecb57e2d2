//! The BERT encoder (Devlin et al., 2019): <https://arxiv.org/abs/1810.04805>
//!
//! Variables have Hugging Face's names. There is no dropout on attention weights, because the
//! fused CPU kernel does not support it.

use serde::{Deserialize, Serialize};
use tch::Tensor;
use tch::nn::{self, Init, Path};

use super::load::Architecture;
use crate::nn::layers::{biased_attention, dropout, lookup, merge_heads, split_heads};
use crate::nn::phase::Phase;

const INIT_STD: f64 = 0.02;
/// A multiple of the height of every BLAS kernel, so that all rows take the same path.
const TILE_ROWS: i64 = 192;

/// The fields of a `config.json` that determine the architecture.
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
struct BertOutput {
    dense: nn::Linear,
    norm: nn::LayerNorm,
}

struct BertLayer {
    /// Query, key and value.
    projections: [nn::Linear; 3],
    attention_output: BertOutput,
    intermediate: nn::Linear,
    output: BertOutput,
}

pub struct Bert {
    /// The token, position and segment embeddings.
    embeddings: [Tensor; 3],
    norm: nn::LayerNorm,
    layers: Vec<BertLayer>,
    heads: i64,
    dropout: f64,
}

impl Bert {
    pub fn new(path: &Path, config: &BertConfig, tokens: usize, dropout: f64) -> Self {
        let (width, inner) = (config.hidden_size, config.intermediate_size);
        let dense = |path: Path, inputs, outputs| {
            let (ws_init, bs_init) =
                (Init::Randn { mean: 0.0, stdev: INIT_STD }, Some(Init::Const(0.0)));
            nn::linear(path, inputs, outputs, nn::LinearConfig { ws_init, bs_init, bias: true })
        };
        let norm = |path: &Path| {
            let options = nn::LayerNormConfig { eps: config.layer_norm_eps, ..Default::default() };
            nn::layer_norm(path / "LayerNorm", vec![width], options)
        };
        let output = |path: Path, inputs| BertOutput {
            dense: dense(&path / "dense", inputs, width),
            norm: norm(&path),
        };
        let layer = |index: usize| {
            let path = path / "encoder" / "layer" / index;
            BertLayer {
                projections: ["query", "key", "value"]
                    .map(|name| dense(&path / "attention" / "self" / name, width, width)),
                attention_output: output(&path / "attention" / "output", width),
                intermediate: dense(&path / "intermediate" / "dense", width, inner),
                output: output(&path / "output", inner),
            }
        };
        let tables = [
            ("word_embeddings", tokens as i64),
            ("position_embeddings", config.max_position_embeddings),
            ("token_type_embeddings", config.type_vocab_size),
        ];
        Self {
            embeddings: tables.map(|(name, rows)| {
                (path / "embeddings" / name).randn("weight", &[rows, width], 0.0, INIT_STD)
            }),
            norm: norm(&(path / "embeddings")),
            layers: (0..config.num_hidden_layers).map(layer).collect(),
            heads: config.num_attention_heads,
            dropout,
        }
    }

    /// Returns the final states of the last tokens: [batch, last_tokens, width]. `ids` are the
    /// [batch, time] tokens, positions and segments, and `bias` is [batch, 1, time, time].
    pub fn encode(
        &self,
        ids: [&Tensor; 3],
        bias: &Tensor,
        last_tokens: i64,
        phase: Phase,
    ) -> Tensor {
        let [tokens, positions, segments] =
            [0, 1, 2].map(|index| lookup(&self.embeddings[index], ids[index]));
        let mut state =
            dropout(&(tokens + positions + segments).apply(&self.norm), self.dropout, phase);
        let add_and_norm =
            |residual: &Tensor, update: Tensor, BertOutput { dense, norm }: &BertOutput| {
                (dropout(&update.apply(dense), self.dropout, phase) + residual).apply(norm)
            };
        for (index, layer) in self.layers.iter().enumerate() {
            // The top layer computes only the outputs that are returned.
            let first = if index + 1 == self.layers.len() { -last_tokens } else { 0 };
            let (queries, bias) = (state.slice(1, first, None, 1), bias.slice(2, first, None, 1));
            let [query, key, value] = &layer.projections;
            let heads =
                |input: &Tensor, projection| split_heads(&input.apply(projection), self.heads);
            let attended = biased_attention(
                &heads(&queries, query),
                &heads(&state, key),
                &heads(&state, value),
                &bias,
                None,
            );
            let attention_output =
                add_and_norm(&queries, merge_heads(&attended), &layer.attention_output);
            state = add_and_norm(
                &attention_output,
                attention_output.apply(&layer.intermediate).gelu("none"),
                &layer.output,
            );
        }
        state
    }

    /// The final states of texts whose tokens follow each other without padding: [tokens, width].
    ///
    /// Every matrix product has [`TILE_ROWS`] rows, so no state depends on the other texts by a bit.
    pub fn encode_packed(&self, texts: &[&[u32]]) -> Tensor {
        let lengths = Vec::from_iter(texts.iter().map(|text| text.len() as i64));
        let tokens = Vec::from_iter(texts.concat().into_iter().map(i64::from));
        let positions = Vec::from_iter(lengths.iter().flat_map(|&length| 0..length));
        let rows = tokens.len() as i64;
        let padding = [0, 0, 0, (-rows).rem_euclid(TILE_ROWS)];
        let embed = |table: usize, ids: &[i64]| {
            self.embeddings[table].index_select(0, &Tensor::from_slice(ids))
        };
        let embedded = embed(0, &tokens) + embed(1, &positions) + embed(2, &[0]);
        let mut tiles = embedded.apply(&self.norm).constant_pad_nd(padding).split(TILE_ROWS, 0);

        for layer in &self.layers {
            let [queries, keys, values] = layer.projections.each_ref().map(|projection| {
                let projected = Vec::from_iter(tiles.iter().map(|tile| tile.apply(projection)));
                let states = Tensor::cat(&projected, 0).narrow(0, 0, rows).unsqueeze(0);
                split_heads(&states, self.heads).split_with_sizes(&lengths, 2)
            });
            let attend = |text: usize| {
                let (query, key, value) = (&queries[text], &keys[text], &values[text]);
                let mask = None::<Tensor>;
                let heads = Tensor::scaled_dot_product_attention(
                    query, key, value, mask, 0.0, false, None, false,
                );
                merge_heads(&heads).squeeze_dim(0)
            };
            let attended = Tensor::cat(&Vec::from_iter((0..texts.len()).map(attend)), 0);
            let add_and_norm = |residual: &Tensor, update: &Tensor, output: &BertOutput| {
                (update.apply(&output.dense) + residual).apply(&output.norm)
            };
            for (tile, attended) in
                tiles.iter_mut().zip(attended.constant_pad_nd(padding).split(TILE_ROWS, 0))
            {
                let state = add_and_norm(tile, &attended, &layer.attention_output);
                let inner = state.apply(&layer.intermediate).gelu("none");
                *tile = add_and_norm(&state, &inner, &layer.output);
            }
        }
        Tensor::cat(&tiles, 0).narrow(0, 0, rows)
    }
}
