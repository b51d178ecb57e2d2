//! DKT-Forget (Nagatani et al., WWW 2019).

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor, nn};

use crate::config::{Count, Fraction, Positive};
use crate::dataset::Sizes;
use crate::models::api::Needs;
use crate::models::footprint::Footprint;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::sequence::{
    Candidates, InteractionEmbedding, SequenceBatch, SequenceModel, SequenceNetwork, log2_bins,
    network_needs,
};
use crate::nn::layers::{Lstm, Readout, dropout, linear};
use crate::nn::{Phase, Train};

register!("dkt_forget" => DktForget);

/// The number of bins of each of the paper's two time gaps, and of its past trials.
/// The last starts after three weeks.
const BINS: i64 = 16;
const FORGETTING_WIDTH: i64 = 3 * BINS;

/// DKT that also reads the time since the last answer, and the practice of the concept.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct DktForget {
    /// The size of the embeddings and of the state.
    width: Count,
    /// The fraction of the state dropped in training.
    dropout: Fraction,
    /// The window length, in answers. Later windows overlap by half, to give each answer context.
    history: Count,
}

impl Default for DktForget {
    fn default() -> Self {
        Self { width: Count(64), dropout: Fraction(0.2), history: Count(200) }
    }
}

struct DktForgetNetwork {
    interactions: InteractionEmbedding,
    input_scales: nn::Linear,
    lstm: Lstm,
    output_scales: nn::Linear,
    readout: Readout,
    dropout: f64,
}

impl SequenceModel for DktForget {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::network(256)
    }

    fn history(&self) -> usize {
        self.history.0
    }

    fn footprint(&self) -> Footprint {
        Footprint::new(self.width, 8.0, 24.0, self.history)
    }

    fn candidates(&self) -> Candidates {
        Candidates::ShareWindow
    }

    fn needs(&self) -> Needs {
        Needs { time: true, ..network_needs() }
    }

    fn train_defaults(&self) -> Train {
        Train { lr: Positive(6e-3), ..Train::default() }
    }

    fn network(&self, path: &nn::Path, sizes: Sizes) -> Box<dyn SequenceNetwork> {
        let (width, concepts) = (self.width.size(), sizes.concepts);
        Box::new(DktForgetNetwork {
            interactions: InteractionEmbedding::new(path / "interactions", concepts, width, 0.3),
            input_scales: linear(path / "input_scales", FORGETTING_WIDTH, width),
            lstm: Lstm::new(path / "lstm", width + FORGETTING_WIDTH, width),
            output_scales: linear(path / "output_scales", FORGETTING_WIDTH, width),
            readout: Readout::new(path / "readout", concepts, width + FORGETTING_WIDTH),
            dropout: self.dropout.0,
        })
    }
}

/// [batch, time, FORGETTING_WIDTH]: one-hot bins of the gaps in minutes, and of the past trials.
fn forgetting_inputs(batch: &SequenceBatch) -> Tensor {
    let time = batch.time().expect("the model needs times");
    let [pause, concept_pause, trials] = [0, 1, 2].map(|field| time.select(-1, field));
    let values = [concept_pause / 60.0, pause / 60.0, trials].into_iter();
    let one_hot = Vec::from_iter(values.map(|value| log2_bins(&value, BINS).one_hot(BINS)));
    Tensor::cat(&one_hot, -1).to_kind(Kind::Float)
}

impl SequenceNetwork for DktForgetNetwork {
    fn logits(&self, batch: &SequenceBatch, phase: Phase) -> Tensor {
        let forgetting = forgetting_inputs(batch);
        // The paper's integration by multiplication and concatenation. The scales start near 1.
        let integrate = |vector: Tensor, scales: &nn::Linear| {
            Tensor::cat(&[&(vector * (forgetting.apply(scales) + 1.0)), &forgetting], -1)
        };
        let inputs = integrate(self.interactions.forward(batch).gather(), &self.input_scales);
        let past = batch.states_before(&dropout(&self.lstm.forward(&inputs), self.dropout, phase));
        self.readout.forward_mean(&integrate(past, &self.output_scales), batch.members())
    }
}
