//! `tracer`'s network and loss.

use tch::{Kind, Tensor, nn};

use crate::dataset::Sizes;
use crate::models::support::sequence::SequenceBatch;
use crate::nn::Phase;
use crate::nn::layers::{self, Embedding, Lstm, Readout, dot, dropout, linear, shift_right};

/// The logit of a masked option. Unlike negative infinity, it can be multiplied by zero.
const MASKED_LOGIT: f64 = -1e4;

pub struct TracerConfig {
    pub width: i64,
    pub dropout: f64,
    pub has_lstm: bool,
    /// The number of features per row.
    pub features: i64,
    /// The number of features per option.
    pub option_features: i64,
    pub taxa: usize,
    pub vocabulary: Sizes,
}

pub struct TracerNetwork {
    features: nn::Linear,
    taxa: Embedding,
    lstm: Option<Lstm>,
    hidden: nn::Linear,
    correct: Readout,
    /// A linear skip connection from the features to the logit, which needs little data to learn.
    skip: nn::Linear,
    distractors: DistractorHead,
    dropout: f64,
}

/// Scores each wrong option.
struct DistractorHead {
    features: nn::Linear,
    context: nn::Linear,
    output: nn::Linear,
    skip: nn::Linear,
    options: Readout,
    /// Maps the pooled distractor states to a term of the correctness logit.
    pooled: nn::Linear,
}

pub struct TracerOutput {
    /// [batch, time]: the logit of a correct answer.
    correct_logit: Tensor,
    /// [batch, time, option]: each option's log-probability given a wrong answer. `None` on binary
    /// data.
    distractor_log_probs: Option<Tensor>,
}

impl TracerNetwork {
    pub fn new(path: &nn::Path, config: &TracerConfig) -> Self {
        let &TracerConfig { width, features, option_features, vocabulary, .. } = config;
        let half = (width + 1) / 2;
        Self {
            features: linear(path / "features", features, width),
            taxa: Embedding::new(path / "taxa", config.taxa, width, 0.1),
            lstm: config.has_lstm.then(|| Lstm::new(path / "memory", 2 * width, width)),
            hidden: linear(path / "hidden", 3 * width, width),
            correct: Readout::new(path / "right", vocabulary.concepts, width),
            skip: linear(path / "direct", features, 1),
            distractors: DistractorHead {
                features: linear(path / "evidence", option_features, half),
                context: linear(path / "context", width, half),
                output: linear(path / "output", half, 1),
                skip: linear(path / "direct_evidence", option_features, 1),
                options: Readout::new(path / "options", vocabulary.options, half),
                pooled: linear(path / "pooled", half + 1, 1),
            },
            dropout: config.dropout,
        }
    }

    pub fn forward(&self, batch: &SequenceBatch, phase: Phase) -> TracerOutput {
        let features = batch.features();
        let embed_taxa =
            |member: &Tensor| self.taxa.get(&batch.taxa(member)).sum_dim_intlist(-2, false, None);
        let taxon = batch.members().mean(embed_taxa);
        let question = (features.apply(&self.features) + &taxon).gelu("none");
        let past = self.lstm.as_ref().map_or_else(
            || question.zeros_like(),
            |lstm| {
                let input = &question + &taxon;
                let correct = batch.correct().to_kind(Kind::Float).unsqueeze(-1);
                let interactions = Tensor::cat(&[&input * &correct, input * (1.0 - correct)], -1);
                shift_right(&lstm.forward(&interactions))
            },
        );
        let combined = Tensor::cat(&[&past * &question, past, question], -1);
        let hidden = dropout(&combined, self.dropout, phase).apply(&self.hidden).gelu("none");
        let correct_logit = self.correct.forward_mean(&hidden, batch.members())
            + features.apply(&self.skip).squeeze_dim(-1);
        if batch.has_options() {
            self.distractors.forward(correct_logit, &hidden, batch)
        } else {
            TracerOutput { correct_logit, distractor_log_probs: None }
        }
    }
}

impl DistractorHead {
    fn forward(
        &self,
        correct_logit: Tensor,
        hidden: &Tensor,
        batch: &SequenceBatch,
    ) -> TracerOutput {
        let features = batch.option_features();
        let context = hidden.apply(&self.context).unsqueeze(2);
        let states = (features.apply(&self.features) + &context).relu();
        let scores = (states.apply(&self.output) + features.apply(&self.skip)).squeeze_dim(-1)
            + self.options.forward(&context, &batch.options());
        let scores = scores.masked_fill(&batch.is_distractor().logical_not(), MASKED_LOGIT);
        let (log_total, log_probs) = (scores.logsumexp(-1, true), scores.log_softmax(-1, None));
        // The mean of the distractors' states, weighted by their probabilities.
        let mean_state = dot(&states.transpose(2, 3), &log_probs.exp().unsqueeze(2));
        let pooled = Tensor::cat(&[mean_state, log_total], -1).apply(&self.pooled).squeeze_dim(-1);
        TracerOutput {
            correct_logit: correct_logit + pooled,
            distractor_log_probs: Some(log_probs),
        }
    }
}

impl TracerOutput {
    /// The cross-entropy of the answers, summed over the scored steps.
    pub fn loss(&self, batch: &SequenceBatch) -> Tensor {
        let correct = batch.correct().to_kind(Kind::Float);
        let mut losses = layers::binary_losses(&self.correct_logit, &correct);
        if let Some(log_probs) = &self.distractor_log_probs {
            let picked = log_probs.gather(-1, &batch.pick().unsqueeze(-1), false);
            losses += picked.squeeze_dim(-1) * (correct - 1.0);
        }
        (losses * batch.scored()).sum(None)
    }

    /// [batch, time, option], or [batch, time] on binary data.
    pub fn probabilities(&self, batch: &SequenceBatch) -> Tensor {
        let Some(log_probs) = &self.distractor_log_probs else {
            return self.correct_logit.sigmoid();
        };
        let (logit, key) = (self.correct_logit.unsqueeze(-1), batch.key().unsqueeze(-1));
        (log_probs.exp() * (-&logit).sigmoid()).scatter(-1, &key, &logit.sigmoid())
    }
}
