//! Difficulty Matching Knowledge Tracing (Shen et al., SIGIR 2022).
//!
//! Difficulties are the training learners' accuracies, out of fold for a training row, so none
//! includes the answer that it helps to predict.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor, nn};

use crate::config::{Count, Fraction, NonNegative, Positive};
use crate::dataset::Sizes;
use crate::models::api::Needs;
use crate::models::footprint::Footprint;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::sequence::{
    Candidates, ItemEmbedding, SequenceBatch, SequenceModel, SequenceNetwork, network_needs,
};
use crate::nn::kernels::{batch_major, time_major, unroll};
use crate::nn::layers::{Embedding, bias, dot, dropout, linear};
use crate::nn::{Phase, Train};

register!("dimkt" => Dimkt);

const ACCURACIES: [&str; 2] = ["item_accuracy", "concept_accuracy"];

/// A recurrent state that is compared with the difficulty of each item and concept.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Dimkt {
    /// The size of the embeddings and of the state.
    width: Count,
    /// The number of levels of difficulty.
    levels: Count,
    /// The fraction of the subjective difficulty dropped in training.
    dropout: Fraction,
    /// The penalty on each item's squared embedding, relative to the loss summed over all answers.
    item_l2: NonNegative,
    /// The window length, in answers. Later windows overlap by half, to give each answer context.
    history: Count,
}

impl Default for Dimkt {
    fn default() -> Self {
        Self {
            width: Count(32),
            levels: Count(20),
            dropout: Fraction(0.2),
            item_l2: NonNegative(300.0),
            history: Count(200),
        }
    }
}

struct DimktNetwork {
    items: ItemEmbedding,
    concepts: Embedding,
    /// The embeddings of the item's level of difficulty, and of the concept's.
    difficulties: [Embedding; 2],
    levels: i64,
    question: nn::Linear,
    initial_state: Tensor,
    /// The paper's subjective difficulty feeling (SDF): a gate and a value.
    feeling: nn::Linear,
    /// Its personalised knowledge acquisition (PKA), likewise, and the answer's term of that.
    acquisition: nn::Linear,
    acquisition_by_answer: Embedding,
    /// The terms of the gate of its knowledge state updating (KSU).
    update: nn::Linear,
    update_by_answer: Embedding,
    update_by_difficulty: nn::Linear,
    dropout: f64,
}

impl SequenceModel for Dimkt {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::network(256).with_item_l2().choices("model.levels", [10, 20, 50, 100])
    }

    fn history(&self) -> usize {
        self.history.0
    }

    fn footprint(&self) -> Footprint {
        Footprint::new(self.width, 11.0, 30.0, self.history).with_items()
    }

    fn candidates(&self) -> Candidates {
        Candidates::ShareWindow
    }

    fn train_defaults(&self) -> Train {
        Train { lr: Positive(6e-3), overlap: false, ..Train::default() }
    }

    fn needs(&self) -> Needs {
        Needs { features: true, items: true, ..network_needs() }
    }

    fn reads_feature(&self, name: &str) -> bool {
        ACCURACIES.contains(&name)
    }

    fn network(&self, path: &nn::Path, sizes: Sizes) -> Box<dyn SequenceNetwork> {
        let width = self.width.size();
        Box::new(DimktNetwork {
            items: ItemEmbedding::new(path / "items", sizes.items, width, self.item_l2.0),
            concepts: Embedding::new(path / "concepts", sizes.concepts, width, 0.1),
            difficulties: ACCURACIES
                .map(|name| Embedding::new(path / name, self.levels.0, width, 0.1)),
            levels: self.levels.size(),
            question: linear(path / "question", 4 * width, width),
            initial_state: path.randn("initial_state", &[width], 0.0, 0.1),
            feeling: linear(path / "feeling", width, 2 * width),
            acquisition: linear(path / "acquisition", width, 2 * width),
            acquisition_by_answer: Embedding::new(
                path / "acquisition_by_answer",
                2,
                2 * width,
                1.0,
            ),
            update: linear(path / "update", width, width),
            update_by_answer: Embedding::new(path / "update_by_answer", 2, width, 0.1),
            update_by_difficulty: linear(path / "update_by_difficulty", 2 * width, width),
            dropout: self.dropout.0,
        })
    }
}

impl DimktNetwork {
    /// [batch, time, 2 * width]
    fn embed_difficulties(&self, batch: &SequenceBatch) -> Tensor {
        let embed = |(name, embedding): (&str, &Embedding)| {
            let level = (batch.feature(name).sigmoid() * self.levels).to_kind(Kind::Int64);
            embedding.get(&(level.clamp_max(self.levels - 1) + 1))
        };
        Tensor::cat(&Vec::from_iter(ACCURACIES.into_iter().zip(&self.difficulties).map(embed)), -1)
    }
}

impl SequenceNetwork for DimktNetwork {
    fn item_embeddings(&self) -> Vec<&ItemEmbedding> {
        vec![&self.items]
    }

    fn logits(&self, batch: &SequenceBatch, phase: Phase) -> Tensor {
        let (difficulties, answers) = (self.embed_difficulties(batch), batch.correct() + 1);
        let (items, concepts) = (self.items.forward(batch), batch.members().embed(&self.concepts));
        let questions = Tensor::cat(&[&items, &concepts, &difficulties], -1).apply(&self.question);
        let halves = |terms: Tensor| terms.chunk(2, -1);
        // The terms that do not depend on the state, with the biases.
        let feeling = halves(questions.apply(&self.feeling));
        let acquisition =
            halves(self.acquisition_by_answer.get(&answers) + bias(&self.acquisition));
        let update = self.update_by_answer.get(&answers)
            + difficulties.apply(&self.update_by_difficulty)
            + bias(&self.update);
        let mask = dropout(&questions.ones_like(), self.dropout, phase);
        let (windows, steps) = (questions.size()[0], batch.answered_len().min(batch.seq_len() - 1));
        let initial = self.initial_state.expand([windows, 1, -1], false);
        let inputs =
            [&initial, &feeling[0], &feeling[1], &acquisition[0], &acquisition[1], &update, &mask];
        let layers = [&self.feeling, &self.acquisition].map(|layer| layer.ws.chunk(2, 0));
        let states = unroll(
            inputs.map(time_major).each_ref(),
            [&layers[0][0], &layers[0][1], &layers[1][0], &layers[1][1], &self.update.ws],
            |[initial, terms @ ..], [feel_gate, feel_value, gain_gate, gain_value, update]| {
                let (terms, mut states) =
                    (terms.map(|it| it.chunks(initial.rows())), vec![initial]);
                for step in 0..steps as usize {
                    let state = states[step];
                    let [feel_gates, feel_values, gain_gates, gain_values, updates, mask] =
                        terms.each_ref().map(|term| term[step]);
                    let feeling = (feel_gates - state.apply(feel_gate)).sigmoid()
                        * (feel_values - state.apply(feel_value)).tanh()
                        * mask;
                    let acquired = (feeling.apply(gain_gate) + gain_gates).sigmoid()
                        * (feeling.apply(gain_value) + gain_values).tanh();
                    let kept = (state.apply(update) + updates).sigmoid();
                    states.push(acquired + kept * (state - acquired));
                }
                states
            },
        );
        dot(&questions, &batch.repeat_for_candidates(batch_major(&states, windows)))
    }
}
