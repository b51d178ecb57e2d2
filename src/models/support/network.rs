//! Connects a fit to the training loop that all networks share.

use anyhow::Result;
use tch::Tensor;
use tch::nn::VarStore;

use crate::eval::monitored;
use crate::models::api::Fit;
use crate::nn::batching::{BatchItem, MiniBatch};
use crate::nn::{Phase, Trainer};
use crate::rng::Rng;

pub fn trainer<'a>(fit: &'a Fit) -> Trainer<'a> {
    let &Fit { settings, seed, folder, pause_after, monitor, .. } = fit;
    let score = |metric: &str| {
        let prediction =
            fit.with_saved(|saved| fit.model.load_network(saved)?.predict(fit.val()))?;
        monitored::score(metric, &fit.val().split, &prediction)
    };
    Trainer {
        settings,
        seed,
        folder,
        pause_after,
        fixed_epoch: fit.fixed.epoch,
        monitor,
        score: Box::new(score),
    }
}

/// Runs [`Trainer::train`], and records the epoch that it keeps.
pub fn train<T: BatchItem>(
    fit: &Fit,
    vars: &VarStore,
    batches: impl Fn(Phase, &mut Rng) -> Vec<MiniBatch<T>>,
    loss: impl Fn(Phase, &[T]) -> Tensor,
) -> Result<()> {
    let parameters = vars.trainable_variables().iter().map(Tensor::numel).sum();
    fit.keep(trainer(fit).train(vars, batches, loss)?, parameters);
    Ok(())
}
