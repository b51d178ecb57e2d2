//! Context-Aware Attentive Knowledge Tracing (Ghosh et al., 2020): <https://arxiv.org/abs/2007.12324>

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Tensor, nn};

use crate::config::{Count, Fraction, Limit, NonNegative, Positive};
use crate::dataset::Sizes;
use crate::models::footprint::Footprint;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::sequence::{
    ItemEmbedding, RaschEmbedding, SequenceBatch, SequenceModel, SequenceNetwork,
};
use crate::nn::kernels::{self, AttentionOptions, Weighting};
use crate::nn::layers::{self, Embedding, PredictionHead, TransformerBlock, TransformerConfig};
use crate::nn::{Phase, Train};

register!("akt" => Akt);

/// Two encoders and a retriever, with attention that decays over a context-aware distance.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Akt {
    /// The size of the embeddings and of the state.
    width: Count,
    /// The number of attention heads, which must divide `width`.
    heads: Count,
    /// The number of blocks in each encoder and in the retriever.
    layers: Count,
    /// The fraction of each sublayer's output dropped in training.
    dropout: Fraction,
    /// The penalty on each item's squared difficulty, relative to the loss summed over all answers.
    item_l2: NonNegative,
    /// The window length, in answers. Later windows overlap by half, to give each answer context.
    history: Count,
}

impl Default for Akt {
    fn default() -> Self {
        Self {
            width: Count(32),
            heads: Count(2),
            layers: Count(1),
            dropout: Fraction(0.1),
            item_l2: NonNegative(200.0),
            history: Count(200),
        }
    }
}

/// A block with the paper's monotonic attention.
pub struct MonotonicBlock {
    block: TransformerBlock,
    /// [heads, 1, 1]: each head's rate of decay, before a softplus.
    decay: Tensor,
    /// The smallest lag attended to: 0 includes the current step, 1 starts at the previous one.
    min_lag: usize,
}

impl MonotonicBlock {
    pub fn new(path: nn::Path, config: TransformerConfig, min_lag: usize) -> Self {
        Self {
            decay: path.zeros("decay", &[config.heads, 1, 1]),
            block: TransformerBlock::new(path, config),
            min_lag,
        }
    }

    /// `questions` are both the queries and the keys.
    pub fn forward(&self, questions: &Tensor, values: &Tensor, phase: Phase) -> Tensor {
        self.apply_each(&[questions], [questions, values], Weighting::Softmax, phase).remove(0)
    }

    /// As [`TransformerBlock::apply_each`].
    pub fn apply_each(
        &self,
        queries: &[&Tensor],
        keys_and_values: [&Tensor; 2],
        weighting: Weighting,
        phase: Phase,
    ) -> Vec<Tensor> {
        let decay = self.decay.softplus().flatten(0, -1);
        let options = AttentionOptions { min_lag: self.min_lag, decay: Some(&decay), weighting };
        self.block.apply_each(
            queries,
            keys_and_values,
            |q, k, v| kernels::attend(q, k, v, options),
            phase,
        )
    }
}

struct AktNetwork {
    concepts: Embedding,
    answers: Embedding,
    /// The items' difficulties, and how a difficulty shifts each answer's embedding.
    rasch: Option<(RaschEmbedding, Embedding)>,
    knowledge_encoder: Vec<MonotonicBlock>,
    /// The question encoder's blocks, each followed by one of the retriever's.
    retriever: Vec<[MonotonicBlock; 2]>,
    head: PredictionHead,
}

impl SequenceModel for Akt {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::transformer(512, 4).with_item_l2()
    }

    fn history(&self) -> usize {
        self.history.0
    }

    fn footprint(&self) -> Footprint {
        Footprint::new(self.width, 14.0, 48.0, self.history).with_layers(self.layers)
    }

    fn train_defaults(&self) -> Train {
        Train {
            lr: Positive(4e-3),
            overlap: false,
            shard_size: Limit::AtMost(1600),
            ..Train::default()
        }
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        layers::check_heads(self.width.0, self.heads.0)
    }

    fn network(&self, path: &nn::Path, sizes: Sizes) -> Box<dyn SequenceNetwork> {
        let (width, heads, dropout) = (self.width.size(), self.heads.size(), self.dropout.0);
        let block = |name: &str, index: usize, feed_forward, min_lag| {
            let config = TransformerConfig { width, heads, dropout, tied: true, feed_forward };
            MonotonicBlock::new(path / name / index, config, min_lag)
        };
        let layers = 0..self.layers.0;
        Box::new(AktNetwork {
            concepts: Embedding::new(path / "concepts", sizes.concepts, width, 0.5),
            answers: Embedding::new(path / "answers", 2, width, 0.5),
            rasch: RaschEmbedding::new(path / "rasch", sizes, width, self.item_l2.0)
                .map(|rasch| (rasch, Embedding::new(path / "answer_shifts", 2, width, 0.5))),
            knowledge_encoder: layers
                .clone()
                .map(|index| block("knowledge", index, true, 0))
                .collect(),
            retriever: layers
                .map(|index| {
                    [block("questions", index, false, 0), block("retriever", index, true, 1)]
                })
                .collect(),
            head: PredictionHead::new(path / "head", width, dropout),
        })
    }
}

impl SequenceNetwork for AktNetwork {
    fn item_embeddings(&self) -> Vec<&ItemEmbedding> {
        self.rasch.iter().map(|(rasch, _)| &rasch.difficulties).collect()
    }

    fn logits(&self, batch: &SequenceBatch, phase: Phase) -> Tensor {
        let answer = batch.correct() + 1;
        let mut question = batch.members().embed(&self.concepts);
        let mut knowledge = &question + self.answers.get(&answer);
        if let Some((rasch, answer_shifts)) = &self.rasch {
            let shift = rasch.shift(batch);
            knowledge =
                knowledge + &shift + rasch.difficulties.forward(batch) * answer_shifts.get(&answer);
            question = shift + question;
        }
        for encoder in &self.knowledge_encoder {
            knowledge = encoder.forward(&knowledge, &knowledge, phase);
        }
        let mut state = question.shallow_clone();
        for [encoder, retriever] in &self.retriever {
            state = retriever.forward(&encoder.forward(&state, &state, phase), &knowledge, phase);
        }
        self.head.logits(&state, &question, phase)
    }
}
