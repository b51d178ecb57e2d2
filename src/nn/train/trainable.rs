//! What the training loop needs of a network, and that of a network built on tch.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tch::nn::VarStore;
use tch::{Device, Kind, Tensor};

use super::batching::MiniBatch;
use super::optimiser::AdamW;
use crate::nn::phase::Phase;

/// One step of training.
pub struct TrainingStep<'a, T> {
    pub items: &'a [T],
    /// It decides all the step's random draws.
    pub seed: i64,
    /// The share of the learning rate.
    pub lr_factor: f64,
}

/// A training loss, summed over answers.
#[derive(Default, Serialize, Deserialize)]
pub struct Loss {
    pub total: f64,
    /// Its parts, if the network names any.
    pub terms: BTreeMap<String, f64>,
}

impl Loss {
    pub fn add(&mut self, other: Self) {
        self.total += other.total;
        other.terms.into_iter().for_each(|(name, sum)| *self.terms.entry(name).or_default() += sum);
    }
}

/// A network with its optimiser, which learns from batches of `T`. A loss is a sum over answers.
pub trait Trainable<T> {
    /// The name of the file that [`Trainable::save_weights`] writes.
    const WEIGHTS_FILE: &str;

    /// Takes one or more of the first steps, and returns their losses. A step descends its loss over
    /// `mean_rows`.
    fn steps(&mut self, steps: &[TrainingStep<T>], mean_rows: f64) -> Result<Vec<Loss>>;

    /// Readies the averaged weights for validation, given the epoch's batches. It may be repeated.
    fn finish_epoch(&mut self, _batches: &[MiniBatch<T>]) -> Result<()> {
        Ok(())
    }

    /// The loss of the averaged weights.
    fn validation_loss(&mut self, batches: &[MiniBatch<T>]) -> Result<f64>;

    /// Saves the averaged weights.
    fn save_weights(&mut self, path: &Path) -> Result<()>;

    /// Appends all that is needed to resume exactly.
    fn save_state(&self, bytes: &mut Vec<u8>) -> Result<()>;

    /// Reads that state from the front of `bytes`, and advances the slice.
    fn restore_state(&mut self, bytes: &mut &[u8]) -> Result<()>;
}

pub const SAFETENSORS_FILE: &str = "weights.safetensors";

/// Reading a loss waits for the GPU, so it is done once for this many steps.
const GPU_STEPS_PER_READ: usize = 32;

fn read_losses(losses: impl Iterator<Item = Tensor>) -> Result<Vec<f64>> {
    Ok(Tensor::stack(&Vec::from_iter(losses), 0)
        .to_kind(Kind::Double)
        .to(Device::Cpu)
        .try_into()?)
}

pub(super) struct TchNetwork<'a, L> {
    pub vars: &'a VarStore,
    pub optimiser: AdamW,
    pub loss: L,
}

impl<T, L: Fn(Phase, &[T]) -> Tensor> Trainable<T> for TchNetwork<'_, L> {
    const WEIGHTS_FILE: &'static str = SAFETENSORS_FILE;

    fn steps(&mut self, steps: &[TrainingStep<T>], mean_rows: f64) -> Result<Vec<Loss>> {
        let count = if self.vars.device().is_cuda() { GPU_STEPS_PER_READ } else { 1 };
        let step = |step: &TrainingStep<T>| {
            tch::manual_seed(step.seed);
            let sum = (self.loss)(Phase::Training, step.items);
            (&sum / mean_rows).backward();
            self.optimiser.step(step.lr_factor);
            sum.detach()
        };
        let totals = read_losses(steps.iter().take(count).map(step))?;
        Ok(totals.into_iter().map(|total| Loss { total, ..Loss::default() }).collect())
    }

    fn validation_loss(&mut self, batches: &[MiniBatch<T>]) -> Result<f64> {
        let sums = batches.iter().map(|batch| (self.loss)(Phase::Evaluation, &batch.items));
        Ok(self.optimiser.with_average(|| read_losses(sums))?.iter().sum())
    }

    fn save_weights(&mut self, path: &Path) -> Result<()> {
        Ok(self.optimiser.with_average(|| self.vars.save(path))?)
    }

    fn save_state(&self, bytes: &mut Vec<u8>) -> Result<()> {
        self.optimiser.save(bytes);
        Ok(())
    }

    fn restore_state(&mut self, bytes: &mut &[u8]) -> Result<()> {
        self.optimiser.restore(bytes)
    }
}
