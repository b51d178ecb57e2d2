//! ReKT (Shen et al., ACM Multimedia 2024).

use std::iter::zip;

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
    Candidates, ItemEmbedding, RaschEmbedding, SequenceBatch, SequenceModel, SequenceNetwork,
    network_needs,
};
use crate::nn::Upload;
use crate::nn::kernels::unroll;
use crate::nn::layers::{Embedding, PackedChains, bias, dropout, linear, lookup};
use crate::nn::{Phase, Train};

register!("rekt" => Rekt);

/// The penalty on each item's squared difficulty, relative to the loss summed over all answers.
const DIFFICULTY_L2: f64 = 200.0;

/// A recurrent state for each item, one for each concept, and one for the whole domain.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Rekt {
    /// The size of the embeddings and of the state.
    width: Count,
    /// The fraction of inputs and hidden units dropped in training.
    dropout: Fraction,
    /// The penalty on each item's squared embedding, relative to the loss summed over all answers.
    item_l2: NonNegative,
    /// The window length, in answers. Later windows overlap by half, to give each answer context.
    history: Count,
}

impl Default for Rekt {
    fn default() -> Self {
        Self {
            width: Count(32),
            dropout: Fraction(0.3),
            item_l2: NonNegative(20.0),
            history: Count(200),
        }
    }
}

/// The paper's FRU, which forgets, responds and updates.
struct ForgetResponseUpdate {
    initial_state: Tensor,
    forget: nn::Linear,
    /// The forget gate's term for each number of steps since the state was last updated.
    forget_by_gap: Embedding,
    update: nn::Linear,
    update_by_answer: nn::Linear,
}

/// The state is unbounded, and with random recurrent weights it grows until training diverges.
fn zero_linear(path: nn::Path, width: i64) -> nn::Linear {
    let zero = nn::Init::Const(0.0);
    nn::linear(
        path,
        width,
        width,
        nn::LinearConfig { ws_init: zero, bs_init: Some(zero), bias: true },
    )
}

impl ForgetResponseUpdate {
    fn new(path: nn::Path, width: i64, history: usize) -> Self {
        Self {
            initial_state: path.zeros("initial_state", &[1, width]),
            forget: zero_linear(&path / "forget", width),
            forget_by_gap: Embedding::new(&path / "forget_by_gap", history, width, 0.0),
            update: zero_linear(&path / "update", width),
            update_by_answer: linear(&path / "update_by_answer", width, width),
        }
    }

    /// [batch, time, width]: the state with which each step responds. It continues from the state
    /// that its `previous` step updated.
    fn responses(
        &self,
        interactions: &Tensor,
        previous: &[Option<usize>],
        batch: &SequenceBatch,
    ) -> Tensor {
        let (device, shape) = (interactions.device(), interactions.size());
        let (time, answered) = (shape[1] as usize, batch.answered_len() as usize);
        let gap = |(step, previous): (usize, &Option<usize>)| {
            previous.map_or(0, |previous| ((step % time).min(answered) - previous % time) as i64)
        };
        let gaps = Vec::from_iter(previous.iter().enumerate().map(gap));
        let by_gap =
            self.forget_by_gap.get(&Tensor::from_slice(&gaps).view(&shape[..2]).upload(device));

        // Several candidates may continue one state, so they are in no chain.
        let links =
            previous.iter().enumerate().map(|(step, link)| link.filter(|_| step % time < answered));
        let chains = PackedChains::new(&Vec::from_iter(links), device);
        let forget_terms = by_gap + bias(&self.forget);
        let update_terms = interactions.apply(&self.update_by_answer) + bias(&self.update);
        let initial = self.initial_state.expand([chains.group_sizes[0] as i64, -1], false);
        let outputs = unroll(
            [&initial, &chains.pack(&forget_terms), &chains.pack(&update_terms)],
            [&self.forget.ws, &self.update.ws],
            |[mut state, terms @ ..], [forget, update]| {
                let [forget_terms, update_terms] = terms.map(|it| it.split(&chains.group_sizes));
                let mut outputs = Vec::new();
                for (forget_term, update_term) in zip(forget_terms, update_terms) {
                    let continued = state.first(forget_term.rows());
                    let response = (continued.apply(forget) + forget_term).sigmoid() * continued;
                    state = (response.apply(update) + update_term).tanh() + response;
                    outputs.push(if batch.has_candidates() { state } else { response });
                }
                outputs
            },
        );
        if !batch.has_candidates() {
            return chains.unpack(&outputs).view_as(interactions);
        }
        let states = Tensor::cat(&[&self.initial_state, &chains.unpack(&outputs)], 0);
        let rows =
            Vec::from_iter(previous.iter().map(|link| link.map_or(0, |step| step as i64 + 1)));
        let state = lookup(&states, &Tensor::from_slice(&rows).view(&shape[..2]).upload(device));
        (state.matmul(&self.forget.ws.tr()) + forget_terms).sigmoid() * state
    }
}

struct RektNetwork {
    items: ItemEmbedding,
    concepts: Embedding,
    rasch: Option<RaschEmbedding>,
    answers: Embedding,
    /// The units for the domain, the concepts and, if any repeat, the items.
    units: Vec<ForgetResponseUpdate>,
    hidden: nn::Linear,
    output: nn::Linear,
    dropout: f64,
}

impl SequenceModel for Rekt {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::network(256).with_item_l2()
    }

    fn history(&self) -> usize {
        self.history.0
    }

    /// It learns an embedding for each gap that a window can hold.
    fn needs(&self) -> Needs {
        Needs { any_window: false, ..network_needs() }
    }

    fn footprint(&self) -> Footprint {
        Footprint::new(self.width, 13.0, 45.0, self.history).with_items()
    }

    fn candidates(&self) -> Candidates {
        Candidates::ShareWindow
    }

    /// The states are unbounded, so a long chain of answers can give a huge gradient.
    fn train_defaults(&self) -> Train {
        Train { clip: Some(Positive(0.3)), overlap: false, ..Train::default() }
    }

    fn network(&self, path: &nn::Path, sizes: Sizes) -> Box<dyn SequenceNetwork> {
        let (width, units) = (self.width.size(), 2 + i64::from(sizes.items > 0));
        let unit = |index| ForgetResponseUpdate::new(path / "units" / index, width, self.history.0);
        Box::new(RektNetwork {
            items: ItemEmbedding::new(path / "items", sizes.items, width, self.item_l2.0),
            concepts: Embedding::new(path / "concepts", sizes.concepts, width, 0.3),
            rasch: RaschEmbedding::new(path / "rasch", sizes, width, DIFFICULTY_L2),
            answers: Embedding::new(path / "answers", 2, width, 0.5),
            units: (0..units).map(unit).collect(),
            hidden: linear(path / "hidden", (units + 1) * width, width),
            output: linear(path / "output", width, 1),
            dropout: self.dropout.0,
        })
    }
}

impl SequenceNetwork for RektNetwork {
    fn item_embeddings(&self) -> Vec<&ItemEmbedding> {
        self.rasch.iter().map(|rasch| &rasch.difficulties).chain([&self.items]).collect()
    }

    fn logits(&self, batch: &SequenceBatch, phase: Phase) -> Tensor {
        let with_dropout = |input: Tensor| dropout(&input, self.dropout, phase);
        let mut questions = self.items.forward(batch) + batch.members().embed(&self.concepts);
        if let Some(rasch) = &self.rasch {
            questions += rasch.shift(batch);
        }
        let interactions = with_dropout(&questions + self.answers.get(&(batch.correct() + 1)));
        let links = [
            batch.previous(|_| Some(())),
            batch.previous(|question| Some(question.concept)),
            batch.previous(|question| question.item),
        ];
        let responses = zip(&self.units, links)
            .map(|(unit, previous)| unit.responses(&interactions, &previous, batch));
        let inputs = with_dropout(Tensor::cat(&Vec::from_iter(responses.chain([questions])), -1));
        with_dropout(inputs.apply(&self.hidden).relu()).apply(&self.output).squeeze_dim(-1)
    }
}
