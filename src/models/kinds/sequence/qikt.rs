//! QIKT (Chen et al., 2023): <https://arxiv.org/abs/2302.06885>
//!
//! As in the authors' code, the two knowledge scores are the outputs for the item and the concepts
//! asked. No other output is computed, so memory does not grow with items times steps.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Tensor, nn};

use crate::config::{Count, Fraction, NonNegative, Positive};
use crate::dataset::Sizes;
use crate::models::api::Needs;
use crate::models::footprint::Footprint;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::sequence::{
    Candidates, ItemEmbedding, SequenceBatch, SequenceModel, SequenceNetwork, network_needs,
};
use crate::nn::layers::{Embedding, Lstm, PredictionHead, Readout, dot, dropout, linear};
use crate::nn::{Phase, Train};

register!("qikt" => Qikt);

/// The sum of three scores: knowledge of the item, knowledge of its concepts, and problem solving.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Qikt {
    /// The size of the embeddings and of the state.
    width: Count,
    /// The fraction of hidden units dropped in training.
    dropout: Fraction,
    /// The penalty on each item's squared embedding and weights, relative to the summed loss.
    item_l2: NonNegative,
    /// The weight of each score's own loss.
    score_loss: NonNegative,
    /// The window length, in answers. Later windows overlap by half, to give each answer context.
    history: Count,
}

impl Default for Qikt {
    fn default() -> Self {
        Self {
            width: Count(32),
            dropout: Fraction(0.4),
            item_l2: NonNegative(100.0),
            score_loss: NonNegative(0.0),
            history: Count(200),
        }
    }
}

/// An LSTM over the answers, with a hidden layer and an output for each item or concept.
struct KnowledgeModule {
    lstm: Lstm,
    hidden: nn::Linear,
}

impl KnowledgeModule {
    fn new(path: nn::Path, width: i64) -> Self {
        Self {
            lstm: Lstm::new(&path / "lstm", 2 * width, width),
            hidden: linear(&path / "hidden", width, width),
        }
    }

    /// [batch, time, width]: the state before each step.
    fn states(&self, questions: &Tensor, batch: &SequenceBatch) -> Tensor {
        batch.states_before(&self.lstm.forward(&batch.split_by_answer(questions)))
    }
}

struct QiktNetwork {
    items: ItemEmbedding,
    concepts: Embedding,
    acquisition: KnowledgeModule,
    item_output: nn::Linear,
    item_weights: ItemEmbedding,
    item_biases: ItemEmbedding,
    readout: Readout,
    mastery: KnowledgeModule,
    problem_solving: PredictionHead,
    dropout: f64,
    score_loss: f64,
}

impl SequenceModel for Qikt {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::network(256).with_item_l2().uniform("model.score_loss", 0.0..=2.0)
    }

    fn history(&self) -> usize {
        self.history.0
    }

    fn footprint(&self) -> Footprint {
        Footprint::new(self.width, 32.0, 60.0, self.history).with_items()
    }

    fn candidates(&self) -> Candidates {
        Candidates::ShareWindow
    }

    fn train_defaults(&self) -> Train {
        Train { lr: Positive(6e-3), overlap: false, ..Train::default() }
    }

    fn needs(&self) -> Needs {
        Needs { items: true, ..network_needs() }
    }

    fn network(&self, path: &nn::Path, sizes: Sizes) -> Box<dyn SequenceNetwork> {
        let width = self.width.size();
        let per_item =
            |name: &str, width, l2| ItemEmbedding::new(path / name, sizes.items, width, l2);
        Box::new(QiktNetwork {
            items: per_item("items", width, self.item_l2.0),
            concepts: Embedding::new(path / "concepts", sizes.concepts, width, 0.3),
            acquisition: KnowledgeModule::new(path / "acquisition", width),
            item_output: linear(path / "item_output", width, 1),
            item_weights: per_item("item_weights", width, self.item_l2.0),
            item_biases: per_item("item_biases", 1, 0.0),
            readout: Readout::new(path / "readout", sizes.concepts, width),
            mastery: KnowledgeModule::new(path / "mastery", width),
            problem_solving: PredictionHead::new(path / "problem_solving", width, self.dropout.0),
            dropout: self.dropout.0,
            score_loss: self.score_loss.0,
        })
    }
}

impl QiktNetwork {
    /// The paper's three scores, each [batch, time].
    fn scores(&self, batch: &SequenceBatch, phase: Phase) -> [Tensor; 3] {
        let concepts = batch.members().embed(&self.concepts);
        let questions = self.items.forward(batch) + &concepts;
        let hidden = |states: &Tensor, module: &KnowledgeModule| {
            dropout(&states.apply(&module.hidden).relu(), self.dropout, phase)
        };
        let Self { acquisition, mastery, .. } = self;
        let (acquired, mastered) =
            (acquisition.states(&questions, batch), mastery.states(&concepts, batch));
        let acquired = hidden(&acquired, acquisition);
        let linear_terms = acquired.apply(&self.item_output) + self.item_biases.forward(batch);
        [
            linear_terms.squeeze_dim(-1) + dot(&acquired, &self.item_weights.forward(batch)),
            self.readout.forward_mean(&hidden(&mastered, mastery), batch.members()),
            self.problem_solving.logits(&mastered, &questions, phase),
        ]
    }
}

impl SequenceNetwork for QiktNetwork {
    fn item_embeddings(&self) -> Vec<&ItemEmbedding> {
        vec![&self.items, &self.item_weights]
    }

    fn logits(&self, batch: &SequenceBatch, phase: Phase) -> Tensor {
        self.scores(batch, phase).iter().sum()
    }

    fn training_loss(&self, batch: &SequenceBatch) -> Tensor {
        let scores = self.scores(batch, Phase::Training);
        let own_losses: Tensor = scores.iter().map(|score| batch.loss(score)).sum();
        batch.loss(&scores.iter().sum()) + own_losses * self.score_loss
    }
}
