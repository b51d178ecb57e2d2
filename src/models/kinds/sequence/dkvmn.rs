//! Dynamic Key-Value Memory Networks (Zhang et al., 2017): <https://arxiv.org/abs/1611.08108>

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Tensor, nn};

use crate::config::{Count, Fraction, NonNegative, Positive};
use crate::dataset::Sizes;
use crate::models::footprint::Footprint;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::sequence::{
    Candidates, InteractionEmbedding, SequenceBatch, SequenceModel, SequenceNetwork,
};
use crate::nn::layers::{Embedding, dropout, linear};
use crate::nn::{Phase, Train, kernels};

register!("dkvmn" => Dkvmn);

/// A memory of latent skills, which each question reads and each answer rewrites.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Dkvmn {
    /// The size of the embeddings and of a memory slot.
    pub width: Count,
    /// The number of memory slots.
    pub slots: Count,
    /// The fraction of the summary vector dropped in training.
    pub dropout: Fraction,
    /// The window length, in answers. Later windows overlap by half, to give each answer context.
    pub history: Count,
}

impl Default for Dkvmn {
    fn default() -> Self {
        Self { width: Count(64), slots: Count(16), dropout: Fraction(0.1), history: Count(200) }
    }
}

pub struct DkvmnNetwork {
    pub concepts: Embedding,
    interactions: InteractionEmbedding,
    /// [slots, width] each.
    keys: Tensor,
    initial_values: Tensor,
    erase: nn::Linear,
    add: nn::Linear,
    summary: nn::Linear,
    output: nn::Linear,
    dropout: f64,
}

impl SequenceModel for Dkvmn {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::network(256).choices("model.slots", [8, 16, 32, 50, 100])
    }

    fn history(&self) -> usize {
        self.history.0
    }

    fn footprint(&self) -> Footprint {
        let footprint = Footprint::new(self.width, 4.0, 12.0, self.history);
        let slots = self.slots.0 as f64;
        Footprint {
            weights: footprint.weights + slots * footprint.per_concept,
            activations: footprint.activations + 3.0 * slots,
            ..footprint
        }
    }

    fn candidates(&self) -> Candidates {
        Candidates::ShareWindow
    }

    /// Its loss falls slowly, and for long.
    fn train_defaults(&self) -> Train {
        Train { lr: Positive(6e-3), min_delta: NonNegative(0.0), ..Train::default() }
    }

    fn network(&self, path: &nn::Path, sizes: Sizes) -> Box<dyn SequenceNetwork> {
        Box::new(DkvmnNetwork::new(self, path, sizes))
    }
}

impl DkvmnNetwork {
    pub fn new(config: &Dkvmn, path: &nn::Path, sizes: Sizes) -> Self {
        let width = config.width.size();
        let slots = |name| {
            path.randn(name, &[config.slots.size(), width], 0.0, (2.0 / width as f64).sqrt())
        };
        Self {
            concepts: Embedding::new(path / "concepts", sizes.concepts, width, 0.3),
            interactions: InteractionEmbedding::new(
                path / "interactions",
                sizes.concepts,
                width,
                0.3,
            ),
            keys: slots("keys"),
            initial_values: slots("first_values"),
            erase: linear(path / "erase", width, width),
            add: linear(path / "add", width, width),
            summary: linear(path / "summary", 2 * width, width),
            output: linear(path / "output", width, 1),
            dropout: config.dropout.0,
        }
    }
}

impl SequenceNetwork for DkvmnNetwork {
    fn logits(&self, batch: &SequenceBatch, phase: Phase) -> Tensor {
        let questions = batch.members().embed_indexed(&self.concepts);
        let answers = self.interactions.forward(batch);
        let reads = kernels::read_memory(
            &self.initial_values,
            &questions.map(|question| question.matmul(&self.keys.tr()).softmax(-1, None)).gather(),
            &batch.mask_candidates(
                answers.map(|answer| answer.apply(&self.erase).sigmoid()).gather(),
            ),
            &batch.mask_candidates(answers.map(|answer| answer.apply(&self.add).tanh()).gather()),
        );
        // The question's half of the summary layer is applied once to each distinct question.
        let halves = self.summary.ws.chunk(2, 1);
        let of_question =
            questions.map(|question| question.linear(&halves[1], self.summary.bs.as_ref()));
        let summary = (reads.matmul(&halves[0].tr()) + of_question.gather()).tanh();
        dropout(&summary, self.dropout, phase).apply(&self.output).squeeze_dim(-1)
    }
}
