//! Training and loading for the fine-tuned language models.

use anyhow::Result;
use tch::{Tensor, nn};

use super::tokeniser::{self, PADDING, TokenBatch, Tokeniser};
use crate::config::{Count, Limit, Positive};
use crate::dataset::Prediction;
use crate::error::require;
use crate::json;
use crate::models::api::{Fit, FitMethod, Needs, PredictionTarget, Predictor, Saved, predictor};
use crate::models::support::network::{self, trainer};
use crate::nn::Upload;
use crate::nn::pretrained::{Architecture, initialise, read_config};
use crate::nn::{Phase, Train, batching, layers, load_weights};

const ARCHITECTURE_FILE: &str = "shape.json";
/// The prefix of the variables that no checkpoint has.
pub const HEAD: &str = "head";

/// The settings of a language model.
pub trait LanguageModel {
    type Architecture: Architecture;

    /// The maximum number of earlier questions in a text.
    fn history(&self) -> usize;

    /// The architecture to use without a checkpoint, for texts of up to `length` tokens.
    fn architecture(&self, length: usize) -> Self::Architecture;

    fn scorer(
        &self,
        path: &nn::Path,
        architecture: &Self::Architecture,
        tokens: usize,
    ) -> Box<dyn OptionScorer>;
}

/// A network that scores the options of each text's current question.
pub trait OptionScorer {
    /// The maximum number of tokens in a text.
    fn max_tokens(&self) -> usize {
        usize::MAX
    }

    /// [rows, options]. The logits of padding options are ignored.
    fn logits(&self, batch: &TokenBatch, phase: Phase) -> Tensor;
}

/// [rows, options]: the logit of each option, with padding masked out.
fn masked_logits(scorer: &dyn OptionScorer, batch: &TokenBatch, phase: Phase) -> Tensor {
    scorer.logits(batch, phase).masked_fill(&batch.options.eq(PADDING), f64::NEG_INFINITY)
}

pub fn needs() -> Needs {
    Needs { target: PredictionTarget::Choice, ..FitMethod::Network.into() }
}

pub fn train_defaults() -> Train {
    Train {
        epochs: Count(10),
        batch_size: Count(64),
        shard_size: Limit::AtMost(32),
        lr: Positive(1e-3),
        ..Train::default()
    }
}

pub fn fit<L: LanguageModel>(model: &L, fit: &Fit) -> Result<()> {
    let split = &fit.train().split;
    tokeniser::save_tokens(fit.vocabulary(), split.layout.options_are_concepts, fit.folder)?;
    let architecture = match &fit.checkpoint {
        Some(checkpoint) => read_config(checkpoint)?,
        None => model.architecture((model.history() + 1) * (split.layout.width + 3)),
    };
    json::write(&fit.folder.join(ARCHITECTURE_FILE), &architecture)?;
    let vars = trainer(fit).variables();
    let scorer = model.scorer(&vars.root(), &architecture, tokeniser::token_count(split));
    if let Some(checkpoint) = &fit.checkpoint {
        initialise::<L::Architecture>(checkpoint, &vars, HEAD)?;
    }

    let train = Tokeniser::new(split, model.history(), scorer.max_tokens())?;
    let val = Tokeniser::new(&fit.val().split, model.history(), scorer.max_tokens())?;
    network::train(
        fit,
        &vars,
        |phase, rng| batching::rows(fit.data(phase).split.targets().collect(), fit.settings, rng),
        |phase, rows| {
            let tokeniser = if phase.is_training() { &train } else { &val };
            let labels = &fit.data(phase).split.columns.label;
            let picks: Vec<i64> = rows.iter().map(|&row| labels[row].into()).collect();
            let logits = masked_logits(&*scorer, &tokeniser.batch(rows, vars.device()), phase);
            layers::choice_loss(&logits, &Tensor::from_slice(&picks).upload(vars.device()))
        },
    )
}

pub fn load(model: &impl LanguageModel, saved: &Saved) -> Result<Box<dyn Predictor>> {
    let architecture = json::read(&saved.folder.join(ARCHITECTURE_FILE))?;
    let tokens = tokeniser::saved_token_count(saved.folder)?;
    let build = |path: &nn::Path| model.scorer(path, &architecture, tokens);
    let (scorer, device) = load_weights(saved.folder, saved.runtime, build)?;
    let history = model.history();
    Ok(predictor(move |data| {
        let (split, width) = (&data.split, data.split.layout.width);
        require!(
            tokeniser::token_count(split) == tokens,
            "the options are concepts in only one of this data and the model's training data"
        );
        let tokeniser = Tokeniser::new(split, history, scorer.max_tokens())?;
        let mut p_options = vec![0.0; split.rows() * width];
        for rows in split.targets().collect::<Vec<_>>().chunks(32) {
            let logits = masked_logits(&*scorer, &tokeniser.batch(rows, device), Phase::Evaluation);
            let values = layers::to_vec(&logits.softmax(1, None));
            for (row, values) in rows.iter().zip(values.chunks(width)) {
                p_options[row * width..][..width].copy_from_slice(values);
            }
        }
        Ok(Prediction::choice(split, p_options))
    }))
}
