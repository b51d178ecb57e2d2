//! What the training loop needs of a network, and that of a network built on tch.

use std::path::Path;

use anyhow::Result;
use tch::nn::VarStore;
use tch::{Device, Kind, Tensor};

use super::batching::MiniBatch;
use super::optimiser::AdamW;
use crate::nn::phase::Phase;

/// A network with its optimiser, which learns from batches of `T`. A loss is a sum over answers.
pub trait Trainable<T> {
    /// The name of the file that [`Trainable::save_weights`] writes.
    const WEIGHTS_FILE: &str;

    /// Takes a step on each of one or more of the first batches, and returns their losses. A step
    /// descends its loss over `mean_rows`, and the batch's seed decides all its random draws.
    fn steps(&mut self, batches: &[(&[T], i64)], mean_rows: f64) -> Result<Vec<f64>>;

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

    fn steps(&mut self, batches: &[(&[T], i64)], mean_rows: f64) -> Result<Vec<f64>> {
        let count = if self.vars.device().is_cuda() { GPU_STEPS_PER_READ } else { 1 };
        let step = |&(batch, seed): &(&[T], i64)| {
            tch::manual_seed(seed);
            let sum = (self.loss)(Phase::Training, batch);
            (&sum / mean_rows).backward();
            self.optimiser.step();
            sum.detach()
        };
        read_losses(batches.iter().take(count).map(step))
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
