//! Adversarial Training for Knowledge Tracing (Guo et al., 2021): <https://arxiv.org/abs/2108.04430>
//!
//! As first published, its attention is normalised over the whole sequence, future and padding
//! included. Here each step's is normalised over the steps up to it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Tensor, nn};

use crate::config::{Count, Fraction, NonNegative, Positive};
use crate::dataset::Sizes;
use crate::models::footprint::Footprint;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::sequence::{Candidates, SequenceBatch, SequenceModel, SequenceNetwork};
use crate::nn::layers::{Embedding, Lstm, Readout, dropout, linear};
use crate::nn::{Phase, Train, kernels};

register!("atkt" => Atkt);

/// An attentive LSTM, also trained on adversarially perturbed embeddings.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Atkt {
    /// The size of the concept embedding and of the state. The answer's is half of it.
    width: Count,
    /// The fraction of the state dropped in training.
    dropout: Fraction,
    /// The L2 norm of the perturbation of one history's embeddings.
    epsilon: NonNegative,
    /// The weight of the loss on the perturbed history.
    beta: NonNegative,
    /// The window length, in answers. Later windows overlap by half, to give each answer context.
    history: Count,
}

impl Default for Atkt {
    fn default() -> Self {
        Self {
            width: Count(64),
            dropout: Fraction(0.2),
            epsilon: NonNegative(2.0),
            beta: NonNegative(0.2),
            history: Count(200),
        }
    }
}

struct AtktNetwork {
    config: Atkt,
    concepts: Embedding,
    answers: Embedding,
    lstm: Lstm,
    importance: [nn::Linear; 2],
    readout: Readout,
}

impl SequenceModel for Atkt {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::network(256).log("model.epsilon", 1.0..=15.0).log("model.beta", 0.1..=2.0)
    }

    fn history(&self) -> usize {
        self.history.0
    }

    fn footprint(&self) -> Footprint {
        Footprint::new(self.width, 11.0, 50.0, self.history)
    }

    fn candidates(&self) -> Candidates {
        Candidates::ShareWindow
    }

    fn train_defaults(&self) -> Train {
        Train { lr: Positive(6e-3), ..Train::default() }
    }

    fn network(&self, path: &nn::Path, sizes: Sizes) -> Box<dyn SequenceNetwork> {
        let width = self.width.size();
        let half = (width + 1) / 2;
        Box::new(AtktNetwork {
            config: self.clone(),
            concepts: Embedding::new(path / "concepts", sizes.concepts, width, 0.5),
            answers: Embedding::new(path / "answers", 2, half, 0.5),
            lstm: Lstm::new(path / "lstm", width + half, width),
            importance: [
                linear(path / "attention", width, width),
                linear(path / "importance", width, 1),
            ],
            readout: Readout::new(path / "readout", sizes.concepts, 2 * width),
        })
    }
}

impl AtktNetwork {
    /// Concatenates [concept, answer] for a correct answer, and [answer, concept] for a wrong one.
    fn embed(&self, batch: &SequenceBatch) -> Tensor {
        let (concept, answer) =
            (batch.members().embed(&self.concepts), self.answers.get(&(batch.correct() + 1)));
        let is_correct = batch.correct().eq(1).unsqueeze(-1);
        Tensor::cat(&[&concept, &answer], -1)
            .where_self(&is_correct, &Tensor::cat(&[&answer, &concept], -1))
    }

    fn forward(&self, embedded: &Tensor, batch: &SequenceBatch, phase: Phase) -> Tensor {
        let states = self.lstm.forward(embedded);
        let [hidden, score] = &self.importance;
        // A step's score does not depend on the query, so attention is a weighted running mean.
        let weights = states.apply(hidden).tanh().apply(score).clamp(-30.0, 30.0).exp();
        let share = (&weights / weights.cumsum(1, None)).expand_as(&states);
        let summary = kernels::linked_scan(&share, &states, &batch.previous(|_| Some(())));
        let knowledge = Tensor::cat(&[summary, batch.states_before(&states)], -1);
        self.readout
            .forward_mean(&dropout(&knowledge, self.config.dropout.0, phase), batch.members())
    }
}

impl SequenceNetwork for AtktNetwork {
    fn logits(&self, batch: &SequenceBatch, phase: Phase) -> Tensor {
        self.forward(&self.embed(batch), batch, phase)
    }

    fn training_loss(&self, batch: &SequenceBatch) -> Tensor {
        let embedded = self.embed(batch);
        let loss = |embedded: &Tensor| batch.loss(&self.forward(embedded, batch, Phase::Training));
        let clean = loss(&embedded);
        let gradient = &Tensor::run_backward(&[&clean], &[&embedded], true, false)[0];
        let norm = gradient.square().sum_dim_intlist([1, 2].as_slice(), true, None).sqrt();
        let perturbation = gradient * self.config.epsilon.0 / (norm + 1e-12);
        clean + loss(&(embedded + perturbation)) * self.config.beta.0
    }
}
