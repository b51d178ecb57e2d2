//! SAINT+ (Shin et al., LAK 2021): <https://arxiv.org/abs/2010.12042>
//!
//! How long an answer took is known only afterwards, so it is shifted by a step with the answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Tensor, nn};

use crate::config::{Count, Fraction, NonNegative};
use crate::dataset::{Sizes, Split};
use crate::models::api::Needs;
use crate::models::footprint::Footprint;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::sequence::{
    ItemEmbedding, SequenceBatch, SequenceModel, SequenceNetwork, TimeEmbeddings, network_needs,
};
use crate::nn::layers::{
    self, Embedding, TransformerBlock, TransformerConfig, causal_attention, linear, shift_right,
};
use crate::nn::{Phase, Train};

register!("saint_plus" => SaintPlus);

/// The decoder finds the question asked only by its position. From random queries and keys, a small
/// data set is memorised before that is learned.
const CROSS_GAIN: f64 = 2.0;

/// A transformer that encodes the questions, and decodes the answers with their times.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct SaintPlus {
    /// The size of the embeddings and of the state.
    width: Count,
    /// The number of attention heads, which must divide `width`.
    heads: Count,
    /// The number of blocks in the encoder, and in the decoder.
    layers: Count,
    /// The fraction of each sublayer's output dropped in training.
    dropout: Fraction,
    /// The penalty on each item's squared embedding, relative to the loss summed over all answers.
    item_l2: NonNegative,
    /// The window length, in answers. Later windows overlap by half, to give each answer context.
    history: Count,
}

impl Default for SaintPlus {
    fn default() -> Self {
        Self {
            width: Count(32),
            heads: Count(2),
            layers: Count(1),
            dropout: Fraction(0.1),
            item_l2: NonNegative(10.0),
            history: Count(200),
        }
    }
}

struct SaintPlusNetwork {
    items: ItemEmbedding,
    concepts: Embedding,
    answers: Embedding,
    times: TimeEmbeddings,
    /// [history, width]
    positions: Tensor,
    encoder: Vec<TransformerBlock>,
    /// Attention among the answers, and then from them to the questions.
    decoder: Vec<[TransformerBlock; 2]>,
    output: nn::Linear,
}

impl SequenceModel for SaintPlus {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::transformer(512, 4).with_item_l2()
    }

    fn history(&self) -> usize {
        self.history.0
    }

    /// It learns an embedding for each position in a window.
    fn needs(&self) -> Needs {
        Needs { items: true, any_window: false, ..network_needs() }
    }

    fn optional_columns<'a>(&self, split: &'a Split) -> Vec<&'a str> {
        TimeEmbeddings::columns(split)
    }

    fn footprint(&self) -> Footprint {
        Footprint::new(self.width, 16.0, 50.0, self.history).with_layers(self.layers).with_items()
    }

    fn train_defaults(&self) -> Train {
        Train { overlap: false, ..Train::default() }
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        layers::check_heads(self.width.0, self.heads.0)
    }

    fn network(&self, path: &nn::Path, sizes: Sizes) -> Box<dyn SequenceNetwork> {
        let (width, heads, dropout) = (self.width.size(), self.heads.size(), self.dropout.0);
        let block = |name: &str, index: usize, feed_forward| {
            let config = TransformerConfig { width, heads, dropout, tied: false, feed_forward };
            TransformerBlock::new(path / name / index, config)
        };
        let layers = 0..self.layers.0;
        Box::new(SaintPlusNetwork {
            items: ItemEmbedding::new(path / "items", sizes.items, width, self.item_l2.0),
            concepts: Embedding::new(path / "concepts", sizes.concepts, width, 0.3),
            answers: Embedding::new(path / "answers", 2, width, 0.3),
            times: TimeEmbeddings::new(path, width),
            positions: path.randn("positions", &[self.history.size(), width], 0.0, 0.6),
            encoder: layers.clone().map(|index| block("encoder", index, true)).collect(),
            decoder: layers
                .map(|index| {
                    [
                        block("answers_block", index, false),
                        block("decoder", index, true).attending_to_similar(CROSS_GAIN),
                    ]
                })
                .collect(),
            output: linear(path / "output", width, 1),
        })
    }
}

impl SequenceNetwork for SaintPlusNetwork {
    fn item_embeddings(&self) -> Vec<&ItemEmbedding> {
        vec![&self.items]
    }

    fn logits(&self, batch: &SequenceBatch, phase: Phase) -> Tensor {
        let positions = self.positions.narrow(0, 0, batch.seq_len());
        let among = |steps: Tensor, block: &TransformerBlock| {
            block.apply([&steps; 3], causal_attention, phase)
        };
        let questions = self.items.forward(batch) + batch.members().embed(&self.concepts);
        let questions = self.encoder.iter().fold(questions + &positions, among);

        let answers = self.answers.get(&(batch.correct() + 1));
        let [elapsed, lag] = self.times.forward(batch, &answers);
        let decode = |state: Tensor, [own, cross]: &[TransformerBlock; 2]| {
            cross.apply([&among(state, own), &questions, &questions], causal_attention, phase)
        };
        let answers = shift_right(&(answers + elapsed)) + lag + positions;
        self.decoder.iter().fold(answers, decode).apply(&self.output).squeeze_dim(-1)
    }
}
