//! The [`Model`] implementation for networks that output one logit per step.

use anyhow::Result;
use tch::{Tensor, nn};

use super::batch::{SequenceBatch, SequenceData};
use super::windows;
use crate::dataset::{Column, Prediction, Sizes, Split};
use crate::models::api::{Fit, FitMethod, Model, Needs, Predictor, Saved, predictor};
use crate::models::support::network::trainer;
use crate::nn::{Phase, Train, load_weights};

const REPEATED_ITEMS: &str = "repeated_items";

/// The settings of a sequence network. Implementing this trait implements [`Model`].
pub trait SequenceModel {
    /// The window length: the maximum number of rows that the network reads at once.
    fn history(&self) -> usize;

    /// `sizes.items` counts only the items that repeat in training.
    fn network(&self, path: &nn::Path, sizes: Sizes) -> Box<dyn SequenceNetwork>;

    fn train_defaults(&self) -> Train {
        Train::default()
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        Ok(())
    }
}

pub trait SequenceNetwork {
    /// [batch, time]: the logit of each step's answer, from its question and the steps before it.
    fn logits(&self, batch: &SequenceBatch, phase: Phase) -> Tensor;

    /// The training objective, summed over the scored steps.
    fn training_loss(&self, batch: &SequenceBatch) -> Tensor {
        batch.loss(&self.logits(batch, Phase::Training))
    }
}

/// The ids of the items that have more than one training row, in order.
pub fn repeated_items(train: &Split) -> Vec<u32> {
    let mut counts = vec![0_u8; train.known.items];
    for item in train.targets().filter_map(|row| train.question(row).item) {
        counts[item.0 as usize] = counts[item.0 as usize].saturating_add(1);
    }
    (0..).zip(counts).filter(|&(_, count)| count > 1).map(|(item, _)| item).collect()
}

impl<S: SequenceModel> Model for S {
    fn needs(&self) -> Needs {
        Needs { members: true, ..FitMethod::Network.into() }
    }

    fn train_defaults(&self) -> Train {
        SequenceModel::train_defaults(self)
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        windows::check_history(self.history())?;
        SequenceModel::check(self)
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let (train, val) = (&fit.train().split, &fit.val().split);
        let items = repeated_items(train);
        Column::save(&items, &fit.folder.join(REPEATED_ITEMS))?;
        let vars = trainer(fit).variables();
        let network = self.network(&vars.root(), Sizes { items: items.len(), ..train.known });
        let data =
            [train, val].map(|split| SequenceData { items: &items, ..SequenceData::new(split) });
        windows::train(fit, &vars, self.history(), data, |batch, phase| match phase {
            Phase::Training => network.training_loss(batch),
            Phase::Evaluation => batch.loss(&network.logits(batch, phase)),
        })
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        let items = Column::<u32>::open(&saved.folder.join(REPEATED_ITEMS))?;
        let sizes = Sizes { items: items.len(), ..saved.sizes()? };
        let (network, device) =
            load_weights(saved.folder, saved.runtime, |path| self.network(path, sizes))?;
        Ok(predictor(move |input| {
            let data = SequenceData { items: &items, ..SequenceData::new(&input.split) };
            let p_correct = windows::predict(&data, self.history(), 1, device, |batch| {
                Ok(network.logits(batch, Phase::Evaluation).sigmoid())
            })?;
            Ok(Prediction::binary(p_correct))
        }))
    }
}
