//! DKT+ (Yeung and Yeung, 2018): <https://arxiv.org/abs/1806.02180>

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Tensor, nn};

use super::dkt::{Dkt, DktNetwork};
use crate::config::{Count, Fraction, NonNegative, Positive};
use crate::dataset::Sizes;
use crate::models::footprint::Footprint;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::sequence::{Candidates, SequenceBatch, SequenceModel, SequenceNetwork};
use crate::nn::layers::shift_right;
use crate::nn::{Phase, Train, kernels};

register!("dkt_plus" => DktPlus);

/// DKT with a reconstruction loss on the current answer, and smoothness penalties on its outputs.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct DktPlus {
    /// The size of the embeddings and of the state.
    width: Count,
    /// The fraction of the state dropped in training.
    dropout: Fraction,
    /// The window length, in answers. Later windows overlap by half, to give each answer context.
    history: Count,
    /// The weight of the reconstruction loss.
    lambda_r: NonNegative,
    /// The weight of the mean absolute change in the outputs from step to step.
    lambda_w1: NonNegative,
    /// The weight of the mean squared change.
    lambda_w2: NonNegative,
    /// How many concepts' outputs each batch samples to estimate those changes.
    sampled_concepts: Count,
}

impl Default for DktPlus {
    fn default() -> Self {
        let Dkt { width, dropout, history } = Dkt::default();
        Self {
            width,
            dropout,
            history,
            lambda_r: NonNegative(0.01),
            lambda_w1: NonNegative(0.003),
            lambda_w2: NonNegative(1.0),
            sampled_concepts: Count(64),
        }
    }
}

struct DktPlusNetwork {
    dkt: DktNetwork,
    config: DktPlus,
}

impl SequenceModel for DktPlus {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::network(256)
            .log("model.lambda_r", 0.003..=0.3)
            .log("model.lambda_w1", 0.001..=1.0)
            .log("model.lambda_w2", 0.1..=100.0)
    }

    fn history(&self) -> usize {
        self.history.0
    }

    fn footprint(&self) -> Footprint {
        Footprint::new(self.width, 8.0, 20.0, self.history)
    }

    fn candidates(&self) -> Candidates {
        Candidates::ShareWindow
    }

    fn train_defaults(&self) -> Train {
        Train { lr: Positive(6e-3), ..Train::default() }
    }

    fn network(&self, path: &nn::Path, sizes: Sizes) -> Box<dyn SequenceNetwork> {
        let &Self { width, dropout, history, .. } = self;
        let dkt = DktNetwork::new(&Dkt { width, dropout, history }, path, sizes);
        Box::new(DktPlusNetwork { dkt, config: self.clone() })
    }
}

impl SequenceNetwork for DktPlusNetwork {
    fn logits(&self, batch: &SequenceBatch, phase: Phase) -> Tensor {
        self.dkt.logits(batch, phase)
    }

    /// The loss on the next answer, with the reconstruction and waviness terms.
    fn training_loss(&self, batch: &SequenceBatch) -> Tensor {
        let Self { dkt, config } = self;
        let (states, dropped) = dkt.states(batch, Phase::Training);
        let next = batch.loss(&dkt.readout.forward_mean(&shift_right(&dropped), batch.members()));
        let current = batch.loss(&dkt.readout.forward_mean(&dropped, batch.members()));

        let sample = batch.sample_members(config.sampled_concepts.0);
        // Without dropout, whose noise would count as change. [batch, time, sample]
        let outputs = dkt.readout.forward_all(&states, &sample).sigmoid();
        let penalties = [config.lambda_w1.0, config.lambda_w2.0];
        next + current * config.lambda_r.0 + kernels::waviness(&outputs, &batch.scored(), penalties)
    }
}
