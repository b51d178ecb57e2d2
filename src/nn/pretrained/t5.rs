//! The T5 encoder-decoder (Raffel et al., 2020): <https://arxiv.org/abs/1910.10683>
//!
//! Variables have Hugging Face's names. As in [`super::bert`], attention weights get no dropout.

use serde::{Deserialize, Serialize};
use tch::Tensor;
use tch::nn::Path;

use super::load::Architecture;
use crate::nn::layers::{
    biased_attention, dropout, lags, lookup, mask_bias, merge_heads, split_heads,
};
use crate::nn::phase::Phase;

/// The fields of a `config.json` that decide the shapes. The defaults are t5-small's.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct T5Config {
    pub d_model: i64,
    pub d_kv: i64,
    pub d_ff: i64,
    pub num_heads: i64,
    pub num_layers: usize,
    pub num_decoder_layers: Option<usize>,
    pub relative_attention_num_buckets: i64,
    pub relative_attention_max_distance: i64,
    pub layer_norm_epsilon: f64,
}

impl Default for T5Config {
    fn default() -> Self {
        Self {
            d_model: 512,
            d_kv: 64,
            d_ff: 2048,
            num_heads: 8,
            num_layers: 6,
            num_decoder_layers: None,
            relative_attention_num_buckets: 32,
            relative_attention_max_distance: 128,
            layer_norm_epsilon: 1e-6,
        }
    }
}

impl Architecture for T5Config {
    const REQUIRES: &[(&str, &str)] = &[("model_type", "t5"), ("feed_forward_proj", "relu")];
    const TOKENS: &str = "shared.weight";
}

impl T5Config {
    /// The bucket of a key `offset` steps after its query: exact nearby, logarithmic further off.
    fn bucket(&self, offset: i64, both_ways: bool) -> i64 {
        let buckets = self.relative_attention_num_buckets / if both_ways { 2 } else { 1 };
        let (base, distance) = match (offset > 0, both_ways) {
            (true, true) => (buckets, offset),
            (true, false) => (0, 0),
            (false, _) => (0, -offset),
        };
        let exact = buckets / 2;
        let growth = |distance: i64| (distance as f32 / exact as f32).ln();
        let far = growth(distance) / growth(self.relative_attention_max_distance)
            * (buckets - exact) as f32;
        base + if distance < exact { distance } else { (exact + far as i64).min(buckets - 1) }
    }
}

/// A matrix without a bias, scaled so that it keeps its input's variance times `gain` squared.
fn matrix(path: Path, inputs: i64, outputs: i64, gain: f64) -> Tensor {
    path.randn("weight", &[outputs, inputs], 0.0, gain / (inputs as f64).sqrt())
}

fn project(input: &Tensor, matrix: &Tensor) -> Tensor {
    input.linear(matrix, None::<Tensor>)
}

enum Operation {
    /// Query, key, value and output.
    SelfAttention([Tensor; 4]),
    CrossAttention([Tensor; 4]),
    FeedForward([Tensor; 2]),
}

/// An operation on the normalised state, whose result is added to the state.
struct Sublayer {
    gain: Tensor,
    operation: Operation,
}

struct Stack {
    is_decoder: bool,
    sublayers: Vec<Sublayer>,
    /// [buckets, heads], shared by all the layers.
    position_biases: Tensor,
    final_gain: Tensor,
}

impl Stack {
    fn new(path: Path, shape: &T5Config, layers: usize, is_decoder: bool) -> Self {
        let (width, inner) = (shape.d_model, shape.num_heads * shape.d_kv);
        // T5 does not scale its attention scores; the query's initial values do it instead.
        let attention = |path: Path| {
            let query = matrix(&path / "q", width, inner, (shape.d_kv as f64).sqrt().recip());
            let [key, value] = ["k", "v"].map(|name| matrix(&path / name, width, inner, 1.0));
            [query, key, value, matrix(&path / "o", inner, width, 1.0)]
        };
        let sublayer = |(block, index): (usize, usize)| {
            let path = &path / "block" / block / "layer" / index;
            let operation = match index {
                0 => Operation::SelfAttention(attention(&path / "SelfAttention")),
                1 if is_decoder => Operation::CrossAttention(attention(&path / "EncDecAttention")),
                _ => Operation::FeedForward([
                    matrix(&path / "DenseReluDense" / "wi", width, shape.d_ff, 1.0),
                    matrix(&path / "DenseReluDense" / "wo", shape.d_ff, width, 1.0),
                ]),
            };
            Sublayer { gain: (&path / "layer_norm").ones("weight", &[width]), operation }
        };
        let places = (0..layers)
            .flat_map(|block| (0..2 + usize::from(is_decoder)).map(move |index| (block, index)));
        let biases =
            &path / "block" / 0 / "layer" / 0 / "SelfAttention" / "relative_attention_bias";
        let size = [shape.relative_attention_num_buckets, shape.num_heads];
        Self {
            is_decoder,
            sublayers: places.map(sublayer).collect(),
            position_biases: biases.randn("weight", &size, 0.0, (width as f64).sqrt().recip()),
            final_gain: (&path / "final_layer_norm").ones("weight", &[width]),
        }
    }

    /// [1, heads, time, time]
    fn position_bias(&self, shape: &T5Config, time: i64) -> Tensor {
        let device = self.position_biases.device();
        let buckets: Vec<i64> =
            (1 - time..time).map(|offset| shape.bucket(offset, !self.is_decoder)).collect();
        let lags = lags(time, device);
        let by_pair = Tensor::from_slice(&buckets)
            .to(device)
            .take(&(time - 1 - &lags).to_kind(tch::Kind::Int64));
        let bias = lookup(&self.position_biases, &by_pair).permute([2, 0, 1]).unsqueeze(0);
        if self.is_decoder { bias + mask_bias(&lags.ge(0)) } else { bias }
    }
}

/// The encoder's states, and the [batch, 1, 1, time] bias that hides its padding.
pub struct Encoded {
    pub states: Tensor,
    padding: Tensor,
}

pub struct T5 {
    shape: T5Config,
    tokens: Tensor,
    encoder: Stack,
    decoder: Stack,
    dropout: f64,
}

impl T5 {
    pub fn new(path: &Path, shape: &T5Config, tokens: usize, dropout: f64) -> Self {
        Self {
            shape: shape.clone(),
            tokens: (path / "shared").randn("weight", &[tokens as i64, shape.d_model], 0.0, 1.0),
            encoder: Stack::new(path / "encoder", shape, shape.num_layers, false),
            decoder: Stack::new(
                path / "decoder",
                shape,
                shape.num_decoder_layers.unwrap_or(shape.num_layers),
                true,
            ),
            dropout,
        }
    }

    /// From [batch, time] tokens, and which of them are not padding.
    pub fn encode(&self, tokens: &Tensor, present: &Tensor, phase: Phase) -> Encoded {
        let padding = mask_bias(present).unsqueeze(1).unsqueeze(1);
        let bias = self.encoder.position_bias(&self.shape, tokens.size()[1]) + &padding;
        Encoded { states: self.run(&self.encoder, tokens, &bias, None, phase), padding }
    }

    /// [batch, time] tokens -> [batch, time, width]
    pub fn decode(&self, tokens: &Tensor, encoded: &Encoded, phase: Phase) -> Tensor {
        let bias = self.decoder.position_bias(&self.shape, tokens.size()[1]);
        self.run(&self.decoder, tokens, &bias, Some(encoded), phase)
    }

    /// [..., width] -> [..., tokens], through the embedding's own weights.
    pub fn logits(&self, states: &Tensor) -> Tensor {
        project(&(states / (self.shape.d_model as f64).sqrt()), &self.tokens)
    }

    fn run(
        &self,
        stack: &Stack,
        tokens: &Tensor,
        bias: &Tensor,
        encoded: Option<&Encoded>,
        phase: Phase,
    ) -> Tensor {
        let thin = |input: Tensor| dropout(&input, self.dropout, phase);
        let normalise = |state: &Tensor, gain: &Tensor| {
            state
                * (state.square().mean_dim(-1, true, None) + self.shape.layer_norm_epsilon).rsqrt()
                * gain
        };
        let attend =
            |input: &Tensor, source: &Tensor, bias: &Tensor, [q, k, v, o]: &[Tensor; 4]| {
                let heads =
                    |input, matrix| split_heads(&project(input, matrix), self.shape.num_heads);
                let attended = biased_attention(
                    &heads(input, q),
                    &heads(source, k),
                    &heads(source, v),
                    bias,
                    Some(1.0),
                );
                project(&merge_heads(&attended), o)
            };
        let mut state = thin(lookup(&self.tokens, tokens));
        for Sublayer { gain, operation } in &stack.sublayers {
            let input = normalise(&state, gain);
            let update = match operation {
                Operation::SelfAttention(matrices) => attend(&input, &input, bias, matrices),
                Operation::CrossAttention(matrices) => {
                    let Encoded { states, padding } =
                        encoded.expect("a decoder has an encoder's output");
                    attend(&input, states, padding, matrices)
                }
                Operation::FeedForward([inner, outer]) => {
                    project(&thin(project(&input, inner).relu()), outer)
                }
            };
            state = thin(update) + state;
        }
        thin(normalise(&state, &stack.final_gain))
    }
}
