//! Connects a fit to the training loop that all networks share.

use anyhow::Result;
use tch::Tensor;
use tch::nn::VarStore;

use crate::models::api::Fit;
use crate::nn::batching::{BatchItem, MiniBatch};
use crate::nn::{Phase, Trainer};
use crate::rng::Rng;

pub fn trainer<'a>(fit: &Fit<'a>) -> Trainer<'a> {
    let &Fit { settings, seed, folder, resumable, monitor, .. } = fit;
    Trainer { settings, seed, folder, keep_state: resumable, monitor }
}

/// Runs [`Trainer::train`], and records the epoch that it keeps.
pub fn train<T: BatchItem>(
    fit: &Fit,
    vars: &VarStore,
    batches: impl Fn(Phase, &mut Rng) -> Vec<MiniBatch<T>>,
    loss: impl Fn(Phase, &[T]) -> Tensor,
) -> Result<()> {
    fit.keep(trainer(fit).train(vars, batches, loss)?);
    Ok(())
}
