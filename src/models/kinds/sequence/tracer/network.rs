//! `tracer`'s network and loss.

use std::iter;

use tch::{Kind, Tensor, nn};

use super::components::{Components, TracerComponent};
use super::states::KeyedStates;
use crate::dataset::Sizes;
use crate::models::support::sequence::{ItemEmbedding, ItemPenalty, SequenceBatch};
use crate::nn::Phase;
use crate::nn::layers::{self, Embedding, Lstm, Readout, dot, dropout, linear};

/// The logit of a masked option. Unlike negative infinity, it can be multiplied by zero.
const MASKED_LOGIT: f64 = -1e4;

#[derive(Clone, Copy)]
pub struct TracerSizes {
    /// The number of features per row.
    pub features: i64,
    /// The number of features per option.
    pub option_features: i64,
    pub taxa: usize,
    pub embedded_items: usize,
    pub vocabulary: Sizes,
}

pub struct TracerConfig {
    pub width: i64,
    pub dropout: f64,
    pub item_l2: f64,
    pub components: Components,
    pub sizes: TracerSizes,
}

pub struct TracerNetwork {
    features: nn::Linear,
    taxa: Embedding,
    lstm: Option<Lstm>,
    items: Option<ItemEmbedding>,
    states: Option<KeyedStates>,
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
        let &TracerConfig { width, dropout, item_l2, ref components, sizes } = config;
        let TracerSizes { features, option_features, taxa, embedded_items, vocabulary } = sizes;
        let half = (width + 1) / 2;
        let items = || ItemEmbedding::new(path / "items", embedded_items, width, item_l2);
        let lstm = || Lstm::new(path / "memory", 2 * width, width);
        let states = || KeyedStates::new(path / "states", 2 * width, half, vocabulary.items > 0);
        let states = components.has(TracerComponent::States).then(states);
        let state_outputs = states.as_ref().map_or(0, KeyedStates::outputs);
        Self {
            features: linear(path / "features", features, width),
            taxa: Embedding::new(path / "taxa", taxa, width, 0.1),
            items: (embedded_items > 0).then(items),
            lstm: components.has(TracerComponent::Memory).then(lstm),
            states,
            hidden: linear(path / "hidden", 3 * width + state_outputs, width),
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
            dropout,
        }
    }

    /// The loss, summed over the scored steps.
    pub fn loss(&self, batch: &SequenceBatch, penalty: &ItemPenalty, phase: Phase) -> Tensor {
        let loss = self.forward(batch, phase).loss(batch);
        if phase.is_training() { penalty.add_to(loss, &self.items, batch) } else { loss }
    }

    pub fn forward(&self, batch: &SequenceBatch, phase: Phase) -> TracerOutput {
        let features = batch.features();
        let embed_taxa =
            |member: &Tensor| self.taxa.get(&batch.taxa(member)).sum_dim_intlist(-2, false, None);
        let mut identity = batch.members().mean(embed_taxa);
        if let Some(items) = &self.items {
            identity += items.forward(batch);
        }
        let question = (features.apply(&self.features) + &identity).gelu("none");
        let input = &question + identity;
        let after = self.lstm.as_ref().map_or_else(
            || question.zeros_like(),
            |lstm| lstm.forward(&batch.split_by_answer(&input)),
        );
        let past = batch.states_before(&after);
        let mut combined = vec![&past * &question, past, question];
        if let Some(states) = &self.states {
            let sign = (batch.correct() * 2_i64 - 1_i64).unsqueeze(-1);
            combined.extend(states.forward(&Tensor::cat(&[after, input * sign], -1), batch));
        }
        let combined = Tensor::cat(&combined, -1);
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
    fn loss(&self, batch: &SequenceBatch) -> Tensor {
        let correct = batch.correct().to_kind(Kind::Float);
        let mut losses = layers::binary_losses(&self.correct_logit, &correct);
        if let Some(log_probs) = &self.distractor_log_probs {
            let picked = log_probs.gather(-1, &batch.pick().unsqueeze(-1), false);
            losses += picked.squeeze_dim(-1) * (correct - 1.0);
        }
        (losses * batch.scored()).sum(None)
    }

    /// [batch, time, 1 + option]: the logit of a correct answer, and then each option's probability
    /// given a wrong answer.
    pub fn concatenated(&self) -> Tensor {
        let distractors = self.distractor_log_probs.iter().map(Tensor::exp);
        let outputs = iter::once(self.correct_logit.unsqueeze(-1)).chain(distractors);
        Tensor::cat(&Vec::from_iter(outputs), -1)
    }
}
