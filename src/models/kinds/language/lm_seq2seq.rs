//! The paper's LM Seq2seq (Bossemeyer et al., 2025): T5 generates the species that will be picked.
//!
//! The decoder is prompted with the right option, and one step of it gives a probability for
//! every token.

use std::iter::zip;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor, nn};

use crate::config::{Count, Fraction, Limit, Positive};
use crate::dataset::{OptionId, Prediction, Split};
use crate::models::api::{Fit, Model, Needs, Predictor, Saved, predictor};
use crate::models::footprint::Footprint;
use crate::models::kept_loss::LossRange;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::language::{self, LanguageModel, OptionScorer, PADDING, TokenBatch};
use crate::nn::layers;
use crate::nn::pretrained::t5::{T5, T5Config};
use crate::nn::{Phase, Train};

register!("lm_seq2seq" => LmSeq2seq);

/// A T5 encoder-decoder over species tokens that generates the pick.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct LmSeq2seq {
    /// The size of a token's state.
    width: Count,
    /// The number of layers in the encoder, and in the decoder.
    layers: Count,
    /// The number of attention heads, which must divide `width`.
    heads: Count,
    /// The size of the feed-forward layers; four times `width` unless set.
    feed_forward: Option<Count>,
    /// The fraction of each sublayer's output dropped in training.
    dropout: Fraction,
    /// The number of earlier questions in the input.
    history: Count,
    /// A T5 to start from: a folder, or a name on the Hugging Face Hub. Overrides the sizes.
    checkpoint: Option<String>,
    /// What gives the probability of "None of the Above": its own `token`, or the `unlisted` ones.
    none_of_the_above: NotaScore,
    /// Whether an option that training never saw gets a guess, in place of the decoder's probability.
    guess_unseen: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum NotaScore {
    /// Its own token, like any other option.
    Token,
    /// All the tokens that are not listed, as in the paper. They have nearly all the probability
    /// until the decoder has learned to copy the options, which takes much data.
    Unlisted,
}

impl Default for LmSeq2seq {
    fn default() -> Self {
        Self {
            width: Count(64),
            layers: Count(1),
            heads: Count(2),
            feed_forward: None,
            guess_unseen: true,
            dropout: Fraction(0.0),
            history: Count(16),
            checkpoint: None,
            none_of_the_above: NotaScore::Token,
        }
    }
}

impl LanguageModel for LmSeq2seq {
    type Architecture = T5Config;

    fn history(&self) -> usize {
        self.history.0
    }

    fn architecture(&self, _: usize) -> T5Config {
        T5Config {
            d_model: self.width.size(),
            d_kv: self.width.size() / self.heads.size(),
            d_ff: self.feed_forward.map_or(4 * self.width.size(), Count::size),
            num_heads: self.heads.size(),
            num_layers: self.layers.0,
            ..T5Config::default()
        }
    }

    fn scorer(
        &self,
        path: &nn::Path,
        architecture: &T5Config,
        tokens: usize,
    ) -> Box<dyn OptionScorer> {
        let t5 = T5::new(path, architecture, tokens, self.dropout.0);
        Box::new(T5Scorer { t5, nota: self.none_of_the_above })
    }
}

struct T5Scorer {
    t5: T5,
    nota: NotaScore,
}

impl OptionScorer for T5Scorer {
    fn logits(
        &self,
        TokenBatch { tokens, options, is_nota, .. }: &TokenBatch,
        phase: Phase,
    ) -> Tensor {
        let Self { t5, nota } = self;
        let encoded = t5.encode(tokens, &tokens.ne(PADDING), phase);
        let prompt = tokens.narrow(1, TokenBatch::KEY_POSITION, 1);
        // [rows, tokens]
        let logits = t5.logits(&t5.decode(&prompt, &encoded, phase).squeeze_dim(1));

        // Options not seen in training all map to one token, and share its probability.
        let duplicates = options.unsqueeze(1).eq_tensor(&options.unsqueeze(2)).sum_dim_intlist(
            2,
            false,
            Kind::Float,
        );
        let option_logits = logits.gather(1, options, false) - duplicates.log();
        match nota {
            NotaScore::Token => option_logits,
            NotaScore::Unlisted => {
                // Appending a padding token excludes it even in rows whose options are not padded.
                let listed = options.masked_fill(is_nota, PADDING).constant_pad_nd([0, 1]);
                let unlisted = logits.scatter_value(1, &listed, f64::NEG_INFINITY);
                unlisted.logsumexp(1, true).where_self(is_nota, &option_logits)
            }
        }
    }
}

/// Gives each option that training never saw the probability of a uniform guess, and scales the
/// others to the rest. The decoder never learned to generate its token, so it would rule it out.
fn guess_unseen_options(split: &Split, mut prediction: Prediction) -> Prediction {
    let mut p_options = std::mem::take(prediction.p_options.to_mut());
    let is_seen = |option: &OptionId| (option.0 as usize) < split.known.options;
    for row in split.targets() {
        let options = split.question(row).options;
        let seen = options.iter().filter(|option| is_seen(option)).count();
        if seen == options.len() {
            continue;
        }
        let values = &mut p_options[row * split.layout.width..][..options.len()];
        let floored = |p: f32| p.max(f32::MIN_POSITIVE);
        let seen_values = zip(options, &*values).filter(|(option, _)| is_seen(option));
        let total: f32 = seen_values.map(|(_, &p)| floored(p)).sum();
        for (option, p) in zip(options, values) {
            let weight = if is_seen(option) { floored(*p) / total * seen as f32 } else { 1.0 };
            *p = weight / options.len() as f32;
        }
    }
    Prediction::choice(split, p_options)
}

impl Model for LmSeq2seq {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::transformer(512, 4)
    }

    fn format(&self) -> u32 {
        3
    }

    fn needs(&self) -> Needs {
        language::needs()
    }

    fn train_defaults(&self) -> Train {
        Train { lr: Positive(3e-3), shard_size: Limit::AtMost(64), ..language::train_defaults() }
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        layers::check_heads(self.width.0, self.heads.0)
    }

    fn footprint(&self) -> Option<Footprint> {
        // An answer has several tokens.
        Some(
            Footprint::new(self.width, 20.0, 60.0 * (self.history.0 as f64 + 1.0), Count(1))
                .with_layers(self.layers),
        )
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        language::fit(self, fit)
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        let decoder = language::load(self, saved)?;
        if !self.guess_unseen {
            return Ok(decoder);
        }
        Ok(predictor(move |data| Ok(guess_unseen_options(&data.split, decoder.predict(data)?))))
    }

    /// The decoder's own, without the guess for unseen options.
    fn reloaded_loss(&self, fit: &Fit, saved: &Saved, rows: &[usize]) -> Result<LossRange> {
        fit.val_loss(&*language::load(self, saved)?, rows)
    }
}
