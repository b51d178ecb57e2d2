//! simpleKT (Liu et al., 2023): <https://arxiv.org/abs/2302.06881>

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Device, Kind, Tensor, nn};

use crate::config::{Count, Fraction, NonNegative, Positive};
use crate::dataset::Sizes;
use crate::models::footprint::Footprint;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::sequence::{
    Difficulty, ItemEmbedding, RaschEmbedding, SequenceBatch, SequenceModel, SequenceNetwork,
};
use crate::nn::kernels::{self, AttentionOptions, Weighting};
use crate::nn::layers::{
    self, Embedding, PredictionHead, TransformerBlock, TransformerConfig, shift_right,
};
use crate::nn::{Phase, Train};

register!("simplekt" => SimpleKt);

/// Plain attention among questions, with a difficulty for each item that repeats.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SimpleKt {
    /// The size of the embeddings and of the state.
    pub width: Count,
    /// The number of attention heads, which must divide `width`.
    pub heads: Count,
    /// The number of blocks.
    pub layers: Count,
    /// The fraction of each sublayer's output dropped in training.
    pub dropout: Fraction,
    /// Whether an item's difficulty is a `scalar` or a `vector`.
    pub difficulty: Difficulty,
    /// The penalty on each item's squared difficulty, relative to the loss summed over all answers.
    pub item_l2: NonNegative,
    /// The window length, in answers. Later windows overlap by half, to give each answer context.
    pub history: Count,
}

impl Default for SimpleKt {
    fn default() -> Self {
        Self {
            width: Count(32),
            heads: Count(2),
            layers: Count(1),
            dropout: Fraction(0.1),
            difficulty: Difficulty::Scalar,
            item_l2: NonNegative(200.0),
            history: Count(200),
        }
    }
}

/// Causal attention, which is all that sets simpleKT's variants apart.
pub trait Attention {
    /// The inputs and the output are [batch, heads, time, size].
    fn attend(&self, query: &Tensor, key: &Tensor, value: &Tensor) -> Tensor;

    /// Whether it knows the order of the steps only from their embeddings.
    fn needs_positions(&self) -> bool {
        true
    }
}

impl Attention for Weighting {
    fn attend(&self, query: &Tensor, key: &Tensor, value: &Tensor) -> Tensor {
        kernels::attend(
            query,
            key,
            value,
            AttentionOptions { weighting: *self, ..Default::default() },
        )
    }
}

pub struct SimpleKtNetwork {
    concepts: Embedding,
    answers: Embedding,
    rasch: Option<RaschEmbedding>,
    /// [history, width], if the attention needs them.
    positions: Option<Tensor>,
    blocks: Vec<TransformerBlock>,
    attention: Box<dyn Attention>,
    head: PredictionHead,
}

impl SequenceModel for SimpleKt {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::transformer(256, 4)
            .with_item_l2()
            .choices("model.difficulty", ["scalar", "vector"])
    }

    fn history(&self) -> usize {
        self.history.0
    }

    fn footprint(&self) -> Footprint {
        Footprint::new(self.width, 8.0, 24.0, self.history).with_layers(self.layers)
    }

    fn train_defaults(&self) -> Train {
        Train { lr: Positive(4e-3), overlap: false, ..Train::default() }
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        layers::check_heads(self.width.0, self.heads.0)
    }

    fn network(&self, path: &nn::Path, sizes: Sizes) -> Box<dyn SequenceNetwork> {
        Box::new(SimpleKtNetwork::new(self, Weighting::Softmax, path, sizes))
    }
}

impl SimpleKtNetwork {
    pub fn new(
        model: &SimpleKt,
        attention: impl Attention + 'static,
        path: &nn::Path,
        sizes: Sizes,
    ) -> Self {
        let (width, heads, dropout) = (model.width.size(), model.heads.size(), model.dropout.0);
        let config = TransformerConfig { width, heads, dropout, tied: true, feed_forward: true };
        Self {
            concepts: Embedding::new(path / "concepts", sizes.concepts, width, 0.5),
            answers: Embedding::new(path / "answers", 2, width, 0.5),
            rasch: RaschEmbedding::with_difficulty(
                model.difficulty,
                path / "rasch",
                sizes,
                width,
                model.item_l2.0,
            ),
            positions: (attention.needs_positions())
                .then(|| sinusoids(model.history.size(), width, path.device())),
            blocks: (0..model.layers.0)
                .map(|index| TransformerBlock::new(path / "blocks" / index, config))
                .collect(),
            attention: Box::new(attention),
            head: PredictionHead::new(path / "head", width, dropout),
        }
    }
}

/// [time, width]: the position encoding of Vaswani et al.
pub fn sinusoids(time: i64, width: i64, device: Device) -> Tensor {
    let range = |end: i64| Tensor::arange(end, (Kind::Float, device));
    let frequencies = (range((width + 1) / 2) * (-2.0 * 1e4_f64.ln() / width as f64)).exp();
    let angles = range(time).outer(&frequencies);
    Tensor::stack(&[angles.sin(), angles.cos()], -1).flatten(1, 2).narrow(1, 0, width)
}

impl SequenceNetwork for SimpleKtNetwork {
    fn item_embeddings(&self) -> Vec<&ItemEmbedding> {
        self.rasch.iter().map(|rasch| &rasch.difficulties).collect()
    }

    fn logits(&self, batch: &SequenceBatch, phase: Phase) -> Tensor {
        let with_positions = |steps: Tensor| match &self.positions {
            Some(positions) => steps + positions.narrow(0, 0, batch.seq_len()),
            None => steps,
        };
        let concept = batch.members().embed(&self.concepts);
        let interactions =
            shift_right(&with_positions(&concept + self.answers.get(&(batch.correct() + 1))));
        let question = match &self.rasch {
            Some(rasch) => concept + rasch.shift(batch),
            None => concept,
        };
        // Keys and values are shifted by one step, so a question sees earlier ones only.
        let attend = |state: Tensor, block: &TransformerBlock| {
            block.apply(
                [&state, &shift_right(&state), &interactions],
                |query, key, value| self.attention.attend(query, key, value),
                phase,
            )
        };
        let knowledge = self.blocks.iter().fold(with_positions(question.shallow_clone()), attend);
        self.head.logits(&knowledge, &question, phase)
    }
}
