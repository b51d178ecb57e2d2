//! Knowledge Query Network (Lee and Yeung, 2019): <https://arxiv.org/abs/1908.02146>

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Tensor, nn};

use crate::config::{Count, Fraction, Positive};
use crate::dataset::Sizes;
use crate::models::footprint::Footprint;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::sequence::{
    Candidates, InteractionEmbedding, SequenceBatch, SequenceModel, SequenceNetwork,
};
use crate::nn::layers::{Embedding, Lstm, dot, dropout, linear};
use crate::nn::{Phase, Train};

register!("kqn" => Kqn);

/// The inner product of a knowledge state with a skill vector of unit length.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Kqn {
    /// The size of the state, and of the knowledge and skill vectors.
    width: Count,
    /// The fraction of the knowledge vector dropped in training.
    dropout: Fraction,
    /// The window length, in answers. Later windows overlap by half, to give each answer context.
    history: Count,
}

impl Default for Kqn {
    fn default() -> Self {
        Self { width: Count(64), dropout: Fraction(0.2), history: Count(200) }
    }
}

struct KqnNetwork {
    interactions: InteractionEmbedding,
    lstm: Lstm,
    knowledge: nn::Linear,
    /// The first layer of the skill encoder, whose input is one-hot.
    concepts: Embedding,
    skill: nn::Linear,
    dropout: f64,
}

impl SequenceModel for Kqn {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::network(256)
    }

    fn history(&self) -> usize {
        self.history.0
    }

    fn footprint(&self) -> Footprint {
        Footprint::new(self.width, 10.0, 16.0, self.history)
    }

    fn candidates(&self) -> Candidates {
        Candidates::ShareWindow
    }

    fn train_defaults(&self) -> Train {
        Train { lr: Positive(4e-3), ..Train::default() }
    }

    fn network(&self, path: &nn::Path, sizes: Sizes) -> Box<dyn SequenceNetwork> {
        let width = self.width.size();
        Box::new(KqnNetwork {
            interactions: InteractionEmbedding::new(
                path / "interactions",
                sizes.concepts,
                width,
                0.3,
            ),
            lstm: Lstm::new(path / "lstm", width, width),
            knowledge: linear(path / "knowledge", width, width),
            concepts: Embedding::new(path / "concepts", sizes.concepts, width, 0.3),
            skill: linear(path / "skill", width, width),
            dropout: self.dropout.0,
        })
    }
}

impl SequenceNetwork for KqnNetwork {
    fn logits(&self, batch: &SequenceBatch, phase: Phase) -> Tensor {
        let states =
            batch.states_before(&self.lstm.forward_indexed(&self.interactions.forward(batch)));
        let knowledge = dropout(&states.apply(&self.knowledge), self.dropout, phase);
        let skills = batch.members().embed_indexed(&self.concepts).map(|concept| {
            let skill = concept.relu().apply(&self.skill).relu();
            &skill * (dot(&skill, &skill) + 1e-12).rsqrt().unsqueeze(-1)
        });
        dot(&knowledge, &skills.gather())
    }
}
