//! What the training loop needs of a network, and that of a network built on tch.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tch::nn::VarStore;
use tch::{Device, Kind, Tensor};

use super::batching::{BatchItem, MiniBatch};
use super::monitor::Monitor;
use super::optimiser::AdamW;
use super::settings::Train;
use super::shards::{self, ShardPool};
use crate::config::Limit;
use crate::nn::phase::Phase;
use crate::nn::random;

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

/// Reads each group of losses from the device, and sums it.
fn read_losses(groups: Vec<Vec<Tensor>>) -> Result<Vec<f64>> {
    let sum = |losses: Vec<Tensor>| Tensor::stack(&losses, 0).sum(Kind::Double);
    let sums = Vec::from_iter(groups.into_iter().map(sum));
    Ok(Tensor::stack(&sums, 0).to(Device::Cpu).try_into()?)
}

pub(super) struct TchNetwork<'a, L> {
    vars: &'a VarStore,
    optimiser: AdamW,
    loss: L,
    shard_size: Limit,
    pool: ShardPool,
    monitor: &'a dyn Monitor,
}

impl<'a, L> TchNetwork<'a, L> {
    /// `loss` may run on several threads at once, so it must change nothing that it borrows.
    pub fn new(vars: &'a VarStore, settings: &Train, monitor: &'a dyn Monitor, loss: L) -> Self {
        let shard_size = if vars.device().is_cuda() { Limit::All } else { settings.shard_size };
        let (optimiser, pool) = (AdamW::new(vars, settings), ShardPool::default());
        Self { vars, optimiser, loss, shard_size, pool, monitor }
    }
}

impl<T: BatchItem, L: Fn(Phase, &[T]) -> Tensor> Trainable<T> for TchNetwork<'_, L> {
    const WEIGHTS_FILE: &'static str = SAFETENSORS_FILE;

    fn steps(&mut self, steps: &[TrainingStep<T>], mean_rows: f64) -> Result<Vec<Loss>> {
        let Self { vars, optimiser, loss, shard_size, pool, monitor } = self;
        let count = if vars.device().is_cuda() { GPU_STEPS_PER_READ } else { 1 };
        let step = |step: &TrainingStep<T>| {
            // Only a GPU's dropout draws from libtorch.
            tch::manual_seed(step.seed);
            let shards =
                Vec::from_iter(shards::split(step.items, *shard_size).into_iter().zip(0..));
            let differentiate = |&(items, index): &(&[T], u64)| {
                random::reseed(step.seed.cast_unsigned() ^ index);
                let sum = loss(Phase::Training, items);
                (optimiser.gradients_of(&(&sum / mean_rows)), sum.detach())
            };
            // SAFETY: both read the weights and the data, and write only to new tensors.
            let results = unsafe { pool.map(monitor.parallelism(), &shards, differentiate) }?;
            let (gradients, sums): (Vec<_>, _) = results.into_iter().unzip();
            optimiser.step(&gradients, step.lr_factor);
            Ok(sums)
        };
        let totals = read_losses(steps.iter().take(count).map(step).collect::<Result<_>>()?)?;
        Ok(totals.into_iter().map(|total| Loss { total, ..Loss::default() }).collect())
    }

    fn validation_loss(&mut self, batches: &[MiniBatch<T>]) -> Result<f64> {
        let Self { optimiser, loss, shard_size, pool, monitor, .. } = self;
        let shards = batches.iter().flat_map(|batch| shards::split(&batch.items, *shard_size));
        let shards = Vec::from_iter(shards);
        let evaluate = |items: &&[T]| tch::no_grad(|| loss(Phase::Evaluation, items));
        // SAFETY: as in `steps`.
        let all = || unsafe { pool.map(monitor.parallelism(), &shards, evaluate) };
        Ok(read_losses(vec![optimiser.with_average(all)?])?[0])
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
