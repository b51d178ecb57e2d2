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
use crate::nn::ops::Upload;
use crate::nn::phase::Phase;

/// The fields of a `config.json` that determine the architecture. The defaults are t5-small's.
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
    /// The relative position bucket of a key `offset` steps after its query: one bucket per step
    /// at short distances, and logarithmic at long ones.
    fn bucket(&self, offset: i64, bidirectional: bool) -> i64 {
        let buckets = self.relative_attention_num_buckets / if bidirectional { 2 } else { 1 };
        let (base, distance) = match (offset > 0, bidirectional) {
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

/// A weight matrix, initialised so that it multiplies its input's variance by `gain` squared.
fn matrix(path: Path, inputs: i64, outputs: i64, gain: f64) -> Tensor {
    path.randn("weight", &[outputs, inputs], 0.0, gain / (inputs as f64).sqrt())
}

fn project(input: &Tensor, matrix: &Tensor) -> Tensor {
    input.linear(matrix, None::<Tensor>)
}

enum SublayerOperation {
    /// Query, key, value and output.
    SelfAttention([Tensor; 4]),
    CrossAttention([Tensor; 4]),
    FeedForward([Tensor; 2]),
}

/// A pre-norm residual sublayer.
struct Sublayer {
    gain: Tensor,
    operation: SublayerOperation,
}

struct T5Stack {
    is_decoder: bool,
    sublayers: Vec<Sublayer>,
    /// [buckets, heads], shared by all the layers.
    position_biases: Tensor,
    final_gain: Tensor,
}

impl T5Stack {
    fn new(path: Path, config: &T5Config, layers: usize, is_decoder: bool) -> Self {
        let (width, inner) = (config.d_model, config.num_heads * config.d_kv);
        // T5 does not scale its attention scores; the query's initial values do it instead.
        let attention = |path: Path| {
            let query = matrix(&path / "q", width, inner, (config.d_kv as f64).sqrt().recip());
            let [key, value] = ["k", "v"].map(|name| matrix(&path / name, width, inner, 1.0));
            [query, key, value, matrix(&path / "o", inner, width, 1.0)]
        };
        let sublayer = |(block, index): (usize, usize)| {
            let path = &path / "block" / block / "layer" / index;
            let operation = match index {
                0 => SublayerOperation::SelfAttention(attention(&path / "SelfAttention")),
                1 if is_decoder => {
                    SublayerOperation::CrossAttention(attention(&path / "EncDecAttention"))
                }
                _ => SublayerOperation::FeedForward([
                    matrix(&path / "DenseReluDense" / "wi", width, config.d_ff, 1.0),
                    matrix(&path / "DenseReluDense" / "wo", config.d_ff, width, 1.0),
                ]),
            };
            Sublayer { gain: (&path / "layer_norm").ones("weight", &[width]), operation }
        };
        let indices = (0..layers)
            .flat_map(|block| (0..2 + usize::from(is_decoder)).map(move |index| (block, index)));
        let biases =
            &path / "block" / 0 / "layer" / 0 / "SelfAttention" / "relative_attention_bias";
        let size = [config.relative_attention_num_buckets, config.num_heads];
        Self {
            is_decoder,
            sublayers: indices.map(sublayer).collect(),
            position_biases: biases.randn("weight", &size, 0.0, (width as f64).sqrt().recip()),
            final_gain: (&path / "final_layer_norm").ones("weight", &[width]),
        }
    }

    /// [1, heads, time, time]
    fn position_bias(&self, config: &T5Config, time: i64) -> Tensor {
        let device = self.position_biases.device();
        let buckets: Vec<i64> =
            (1 - time..time).map(|offset| config.bucket(offset, !self.is_decoder)).collect();
        let lags = lags(time, device);
        let by_pair = Tensor::from_slice(&buckets)
            .upload(device)
            .take(&(time - 1 - &lags).to_kind(tch::Kind::Int64));
        let bias = lookup(&self.position_biases, &by_pair).permute([2, 0, 1]).unsqueeze(0);
        if self.is_decoder { bias + mask_bias(&lags.ge(0)) } else { bias }
    }
}

/// The encoder's states, and the [batch, 1, 1, time] bias that hides its padding.
pub struct EncoderOutput {
    pub states: Tensor,
    padding: Tensor,
}

pub struct T5 {
    config: T5Config,
    tokens: Tensor,
    encoder: T5Stack,
    decoder: T5Stack,
    dropout: f64,
}

impl T5 {
    pub fn new(path: &Path, config: &T5Config, tokens: usize, dropout: f64) -> Self {
        Self {
            config: config.clone(),
            tokens: (path / "shared").randn("weight", &[tokens as i64, config.d_model], 0.0, 1.0),
            encoder: T5Stack::new(path / "encoder", config, config.num_layers, false),
            decoder: T5Stack::new(
                path / "decoder",
                config,
                config.num_decoder_layers.unwrap_or(config.num_layers),
                true,
            ),
            dropout,
        }
    }

    /// `tokens` is [batch, time], and `present` is true where a token is not padding.
    pub fn encode(&self, tokens: &Tensor, present: &Tensor, phase: Phase) -> EncoderOutput {
        let padding = mask_bias(present).unsqueeze(1).unsqueeze(1);
        let bias = self.encoder.position_bias(&self.config, tokens.size()[1]) + &padding;
        EncoderOutput { states: self.run(&self.encoder, tokens, &bias, None, phase), padding }
    }

    /// [batch, time] tokens -> [batch, time, width]
    pub fn decode(&self, tokens: &Tensor, encoded: &EncoderOutput, phase: Phase) -> Tensor {
        let bias = self.decoder.position_bias(&self.config, tokens.size()[1]);
        self.run(&self.decoder, tokens, &bias, Some(encoded), phase)
    }

    /// [..., width] -> [..., tokens], with weights tied to the token embeddings.
    pub fn logits(&self, states: &Tensor) -> Tensor {
        project(&(states / (self.config.d_model as f64).sqrt()), &self.tokens)
    }

    fn run(
        &self,
        stack: &T5Stack,
        tokens: &Tensor,
        bias: &Tensor,
        encoded: Option<&EncoderOutput>,
        phase: Phase,
    ) -> Tensor {
        let with_dropout = |input: Tensor| dropout(&input, self.dropout, phase);
        let rms_norm = |state: &Tensor, gain: &Tensor| {
            state
                * (state.square().mean_dim(-1, true, None) + self.config.layer_norm_epsilon).rsqrt()
                * gain
        };
        let attend =
            |input: &Tensor, source: &Tensor, bias: &Tensor, [q, k, v, o]: &[Tensor; 4]| {
                let heads =
                    |input, matrix| split_heads(&project(input, matrix), self.config.num_heads);
                let attended = biased_attention(
                    &heads(input, q),
                    &heads(source, k),
                    &heads(source, v),
                    bias,
                    Some(1.0),
                );
                project(&merge_heads(&attended), o)
            };
        let mut state = with_dropout(lookup(&self.tokens, tokens));
        for Sublayer { gain, operation } in &stack.sublayers {
            let input = rms_norm(&state, gain);
            let update = match operation {
                SublayerOperation::SelfAttention(matrices) => {
                    attend(&input, &input, bias, matrices)
                }
                SublayerOperation::CrossAttention(matrices) => {
                    let EncoderOutput { states, padding } =
                        encoded.expect("a decoder has an encoder's output");
                    attend(&input, states, padding, matrices)
                }
                SublayerOperation::FeedForward([inner, outer]) => {
                    project(&with_dropout(project(&input, inner).relu()), outer)
                }
            };
            state = with_dropout(update) + state;
        }
        with_dropout(rms_norm(&state, &stack.final_gain))
    }
}
