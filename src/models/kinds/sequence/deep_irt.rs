//! Deep-IRT (Yeung, 2019): <https://arxiv.org/abs/1904.11738>

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Tensor, nn};

use super::dkvmn::{Dkvmn, DkvmnNetwork};
use crate::config::{Count, Fraction, NonNegative, Positive};
use crate::dataset::Sizes;
use crate::models::footprint::Footprint;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::sequence::{Candidates, SequenceBatch, SequenceModel, SequenceNetwork};
use crate::nn::layers::linear;
use crate::nn::{Phase, Train};

register!("deep_irt" => DeepIrt);

/// The paper's factor, which widens the range of probabilities that two `tanh` outputs can reach.
const ABILITY_SCALE: f64 = 3.0;

/// DKVMN whose output is an ability, from which a difficulty is subtracted.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct DeepIrt {
    /// The size of the embeddings and of a memory slot.
    width: Count,
    /// The number of memory slots.
    slots: Count,
    /// The fraction of the summary vector dropped in training.
    dropout: Fraction,
    /// The window length, in answers. Later windows overlap by half, to give each answer context.
    history: Count,
}

impl Default for DeepIrt {
    fn default() -> Self {
        let Dkvmn { width, slots, dropout, history } = Dkvmn::default();
        Self { width, slots, dropout, history }
    }
}

impl DeepIrt {
    fn dkvmn(&self) -> Dkvmn {
        let &Self { width, slots, dropout, history } = self;
        Dkvmn { width, slots, dropout, history }
    }
}

struct DeepIrtNetwork {
    dkvmn: DkvmnNetwork,
    difficulty: nn::Linear,
}

impl SequenceModel for DeepIrt {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::network(256).choices("model.slots", [8, 16, 32, 50, 100])
    }

    fn history(&self) -> usize {
        self.history.0
    }

    fn footprint(&self) -> Footprint {
        self.dkvmn().footprint()
    }

    fn candidates(&self) -> Candidates {
        Candidates::ShareWindow
    }

    /// Its loss falls slowly, and for long.
    fn train_defaults(&self) -> Train {
        Train { lr: Positive(6e-3), min_delta: NonNegative(0.0), ..Train::default() }
    }

    fn network(&self, path: &nn::Path, sizes: Sizes) -> Box<dyn SequenceNetwork> {
        Box::new(DeepIrtNetwork {
            dkvmn: DkvmnNetwork::new(&self.dkvmn(), path, sizes),
            difficulty: linear(path / "difficulty", self.width.size(), 1),
        })
    }
}

impl SequenceNetwork for DeepIrtNetwork {
    fn logits(&self, batch: &SequenceBatch, phase: Phase) -> Tensor {
        let ability = self.dkvmn.logits(batch, phase).tanh();
        let question = batch.members().embed(&self.dkvmn.concepts);
        ability * ABILITY_SCALE - question.apply(&self.difficulty).squeeze_dim(-1).tanh()
    }
}
