//! The paper's LM MCC (Bossemeyer et al., 2025): BERT scores each pair of a text and an option.
//!
//! The pairs share one encoding of the text. Each option is an extra token that attends to the text
//! and itself and is masked from all others, so five options cost five tokens, not five passes.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor, nn};

use crate::config::{Count, Fraction};
use crate::models::api::{Fit, Model, Needs, Predictor, Saved};
use crate::models::footprint::Footprint;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::language::{
    self, HEAD, LanguageModel, OptionScorer, PADDING, TokenBatch,
};
use crate::nn::layers::{self, linear};
use crate::nn::pretrained::bert::{Bert, BertConfig};
use crate::nn::{Phase, Train};

register!("lm_mcc" => LmMcc);

/// A BERT encoder over species tokens that scores each option.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct LmMcc {
    /// The size of a token's state.
    width: Count,
    /// The number of layers.
    layers: Count,
    /// The number of attention heads, which must divide `width`.
    heads: Count,
    /// The size of the feed-forward layers; four times `width` unless set.
    feed_forward: Option<Count>,
    /// The fraction of each sublayer's output dropped in training.
    dropout: Fraction,
    /// The number of earlier questions in the input.
    history: Count,
    /// A BERT to start from: a folder, or a name on the Hugging Face Hub. Overrides the sizes.
    checkpoint: Option<String>,
}

impl Default for LmMcc {
    fn default() -> Self {
        Self {
            width: Count(64),
            layers: Count(2),
            heads: Count(2),
            feed_forward: None,
            dropout: Fraction(0.0),
            history: Count(16),
            checkpoint: None,
        }
    }
}

struct BertScorer {
    bert: Bert,
    head: nn::Linear,
    positions: usize,
}

impl LanguageModel for LmMcc {
    type Architecture = BertConfig;

    fn history(&self) -> usize {
        self.history.0
    }

    fn architecture(&self, length: usize) -> BertConfig {
        BertConfig {
            hidden_size: self.width.size(),
            num_hidden_layers: self.layers.0,
            num_attention_heads: self.heads.size(),
            intermediate_size: self.feed_forward.map_or(4 * self.width.size(), Count::size),
            max_position_embeddings: length.max(512) as i64,
            type_vocab_size: 2,
            layer_norm_eps: BertConfig::default_epsilon(),
        }
    }

    fn scorer(
        &self,
        path: &nn::Path,
        architecture: &BertConfig,
        tokens: usize,
    ) -> Box<dyn OptionScorer> {
        Box::new(BertScorer {
            bert: Bert::new(path, architecture, tokens, self.dropout.0),
            head: linear(path / HEAD, architecture.hidden_size, 1),
            positions: architecture.max_position_embeddings as usize,
        })
    }
}

impl OptionScorer for BertScorer {
    fn max_tokens(&self) -> usize {
        self.positions
    }

    fn logits(
        &self,
        TokenBatch { tokens, options, option_positions, .. }: &TokenBatch,
        phase: Phase,
    ) -> Tensor {
        let (time, count, device) = (tokens.size()[1], options.size()[1], tokens.device());
        let joined = |text: &Tensor, options: &Tensor| Tensor::cat(&[text, options], 1);
        // An option has the position of its mention in the text, and a segment of its own.
        let positions = joined(
            &Tensor::arange(time, (Kind::Int64, device)).expand_as(tokens),
            option_positions,
        );
        let segments = joined(&tokens.zeros_like(), &options.ones_like());
        let is_text = joined(tokens, &options.zeros_like()).ne(PADDING).unsqueeze(1);
        let visible = is_text.logical_or(&Tensor::eye(time + count, (Kind::Bool, device)));
        let bias = layers::mask_bias(&visible).unsqueeze(1);
        let states = self.bert.encode(
            [&joined(tokens, options), &positions, &segments],
            &bias,
            count,
            phase,
        );
        states.apply(&self.head).squeeze_dim(-1)
    }
}

impl Model for LmMcc {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::transformer(512, 4)
    }

    fn needs(&self) -> Needs {
        language::needs()
    }

    fn train_defaults(&self) -> Train {
        language::train_defaults()
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        layers::check_heads(self.width.0, self.heads.0)
    }

    fn footprint(&self) -> Option<Footprint> {
        // Each option is read after the history's tokens.
        Some(
            Footprint::new(self.width, 8.0, 60.0 * (self.history.0 as f64 + 1.0), Count(1))
                .with_layers(self.layers),
        )
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        language::fit(self, fit)
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        language::load(self, saved)
    }
}
