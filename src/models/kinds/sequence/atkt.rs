//! Adversarial Training for Knowledge Tracing (Guo et al., 2021): <https://arxiv.org/abs/2108.04430>
//!
//! As first published, its attention is normalised over the whole sequence, future and padding
//! included. Here each step's is normalised over the steps up to it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor, nn};

use crate::config::{Count, Fraction, NonNegative};
use crate::dataset::Sizes;
use crate::models::registry::register;
use crate::models::support::sequential::{Network, SequenceBatch, Sequential};
use crate::nn::Phase;
use crate::nn::layers::{self, Embedding, Lstm, Readout, dropout, linear, shift_right};

register!("atkt" => Atkt);

/// An attentive LSTM, trained also on embeddings that are pushed the way that hurts most.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Atkt {
    /// The size of the concept embedding and of the state. The answer's is half of it.
    width: Count,
    /// The share of the state dropped in training.
    dropout: Fraction,
    /// The length of the perturbation of one history's embeddings.
    epsilon: NonNegative,
    /// The weight of the loss on the perturbed history.
    beta: NonNegative,
    /// The most answers read at once. A later answer is predicted from at least half as many.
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

impl Sequential for Atkt {
    fn history(&self) -> usize {
        self.history.0
    }

    fn network(&self, path: &nn::Path, sizes: Sizes) -> Box<dyn Network> {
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
    /// The concept then the answer if it was right, and the other way round if not.
    fn embed(&self, steps: &SequenceBatch) -> Tensor {
        let (concept, answer) =
            (self.concepts.get(&steps.concept), self.answers.get(&(&steps.correct + 1)));
        let was_right = steps.correct.eq(1).unsqueeze(-1);
        Tensor::cat(&[&concept, &answer], -1)
            .where_self(&was_right, &Tensor::cat(&[&answer, &concept], -1))
    }

    fn read(&self, embedded: &Tensor, steps: &SequenceBatch, phase: Phase) -> Tensor {
        let states = self.lstm.forward(embedded);
        let [hidden, score] = &self.importance;
        // A step's importance is the same to every later one, so each softmax is a running mean.
        let weights = states.apply(hidden).tanh().apply(score).clamp(-30.0, 30.0).exp();
        let earlier = layers::lags(steps.time(), states.device()).ge(0).to_kind(Kind::Float);
        let earlier = earlier.expand([states.size()[0], -1, -1], false);
        let summary = earlier.bmm(&(&states * &weights)) * weights.cumsum(1, None).reciprocal();
        let knowledge = shift_right(&Tensor::cat(&[summary, states], -1));
        self.readout.forward(&dropout(&knowledge, self.config.dropout.0, phase), &steps.concept)
    }
}

impl Network for AtktNetwork {
    fn logits(&self, steps: &SequenceBatch, phase: Phase) -> Tensor {
        self.read(&self.embed(steps), steps, phase)
    }

    fn objective(&self, steps: &SequenceBatch) -> Tensor {
        let embedded = self.embed(steps);
        let loss = |embedded: &Tensor| steps.loss(&self.read(embedded, steps, Phase::Training));
        let clean = loss(&embedded);
        let gradient = &Tensor::run_backward(&[&clean], &[&embedded], true, false)[0];
        let length = gradient.square().sum_dim_intlist([1, 2].as_slice(), true, None).sqrt();
        let push = gradient * self.config.epsilon.0 / (length + 1e-12);
        clean + loss(&(embedded + push)) * self.config.beta.0
    }
}
