//! Training and prediction over windows of history.

use anyhow::Result;
use tch::nn::VarStore;
use tch::{Device, Tensor};

use super::batch::{SequenceBatch, SequenceData};
use super::candidates::{self, Candidates};
use crate::models::api::Fit;
use crate::models::support::network;
use crate::nn::batching::WindowShape;
use crate::nn::{Phase, batching, layers};

const PREDICTION_BATCH_ROWS: usize = 2048;

/// Checks the `history` setting, which is the length of a window.
pub fn check_history(history: usize) -> Result<(), (&'static str, String)> {
    if history < 2 { Err(("history", "expected 2 or more".into())) } else { Ok(()) }
}

/// Trains `vars` on windows of this shape. `loss` sums over a batch's scored steps.
pub fn train(
    fit: &Fit,
    vars: &VarStore,
    shape: WindowShape,
    [train, val]: [&SequenceData; 2],
    loss: impl Fn(&SequenceBatch, Phase) -> Tensor,
) -> Result<()> {
    let data = |phase: Phase| if phase.is_training() { train } else { val };
    network::train(
        fit,
        vars,
        |phase, rng| batching::histories(data(phase).split, shape, fit.settings, phase, rng),
        |phase, windows| loss(&SequenceBatch::new(data(phase), windows, vars.device()), phase),
    )
}

/// Returns `width` values for each row, given `outputs` of shape [batch, time, width].
/// Rows that are not targets get 0.5.
pub fn predict(
    data: &SequenceData,
    history: usize,
    candidates: Candidates,
    width: usize,
    device: Device,
    outputs: impl Fn(&SequenceBatch) -> Result<Tensor>,
) -> Result<Vec<f32>> {
    let mut by_row = vec![0.5; data.split.rows() * width];
    let mut predict = |batch: SequenceBatch| {
        let output = layers::to_vec(&outputs(&batch)?);
        for (step, row) in batch.scored_steps() {
            by_row[row * width..][..width].copy_from_slice(&output[step * width..][..width]);
        }
        anyhow::Ok(())
    };
    if data.split.layout.candidates {
        for batch in candidates::batches(data.split, history, candidates, PREDICTION_BATCH_ROWS) {
            predict(SequenceBatch::of_candidates(data, batch, device))?;
        }
    } else {
        for windows in batching::for_prediction(data.split, history, PREDICTION_BATCH_ROWS) {
            predict(SequenceBatch::new(data, &windows, device))?;
        }
    }
    Ok(by_row)
}
