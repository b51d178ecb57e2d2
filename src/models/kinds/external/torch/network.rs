//! The user's module, as a network that can be trained and can predict.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use tch::{Device, Kind, Tensor};

use super::columns::BatchEncoder;
use super::harness::Harness;
use crate::dataset::Prediction;
use crate::models::api::{ModelInput, Predictor};
use crate::models::support::sequence::{self, SequenceBatch, SequenceData};
use crate::nn::Trainable;
use crate::nn::batching::{self, MiniBatch, Window};

pub const WEIGHTS_FILE: &str = "weights.pt";

/// A module that has been built in its Python process.
pub struct TorchNetwork {
    pub harness: Harness,
    pub encoder: BatchEncoder,
}

/// What `forward` returns.
#[derive(Deserialize)]
pub struct Outputs {
    /// Whether it has a logit for each option.
    picks: bool,
    /// Whether its values seem to be probabilities instead of logits.
    pub probabilities: bool,
}

/// The absolute paths of the user's files that the module has used so far.
#[derive(Deserialize)]
pub struct UsedFiles {
    pub imported: Vec<PathBuf>,
    /// Those in the experiment's folder that it opened itself.
    pub read: Vec<PathBuf>,
}

impl TorchNetwork {
    /// Shares one batch with the process, and returns the `columns` argument that describes it.
    fn share(&self, data: &SequenceData, windows: &[Window]) -> Result<Value> {
        let batch = SequenceBatch::new(data, windows, Device::Cpu);
        self.harness.share_tensors(self.encoder.columns(data, &batch))
    }

    pub fn outputs(&self, data: &SequenceData, windows: &[Window]) -> Result<Outputs> {
        self.harness.call("outputs", json!({ "columns": self.share(data, windows)? }))
    }

    pub fn used_files(&self) -> Result<UsedFiles> {
        self.harness.call("files", json!({}))
    }
}

impl Predictor for TorchNetwork {
    fn predict(&self, input: &ModelInput) -> Result<Prediction> {
        let (data, split) = (&self.encoder.data(input)?, &input.split);
        let history = self.encoder.sizes.history;
        let sample = batching::windows(split, history).into_iter().take(2);
        let picks = self.outputs(data, &Vec::from_iter(sample))?.picks;
        let width = if picks { split.layout.width } else { 1 };
        let values = sequence::predict(data, history, width, Device::Cpu, |batch| {
            let columns = self.harness.share_tensors(self.encoder.columns(data, batch))?;
            let bytes = self.harness.call_for_bytes("predict", json!({ "columns": columns }))?;
            let count = (bytes.len() / size_of::<f32>()) as i64;
            let all = Tensor::from_data_size(&bytes, &[count], Kind::Float);
            let per_step = if picks { self.encoder.choices(split) } else { 1 };
            Ok(all.view([-1, per_step as i64]).narrow(1, 0, width as i64).contiguous())
        })?;
        Ok(if picks { Prediction::choice(split, values) } else { Prediction::binary(values) })
    }
}

/// A network with the rows that it is trained and validated on.
pub struct Training<'a> {
    pub network: &'a TorchNetwork,
    pub train: SequenceData<'a>,
    pub val: SequenceData<'a>,
    /// Fails if the module has imported a file that is not in the fit's key.
    pub check_imports: &'a dyn Fn() -> Result<()>,
}

const NAN_ADVICE: &str = "look for a log or a division of 0, an attention row with every position \
    masked, or a missing value in an `extra` or `after` column; late in training, lower train.lr. \
    `cb debug` runs the module in the foreground";

impl Trainable<Window> for Training<'_> {
    const WEIGHTS_FILE: &'static str = WEIGHTS_FILE;

    fn step(&mut self, windows: &[Window], seed: i64, mean_rows: f64) -> Result<f64> {
        let columns = self.network.share(&self.train, windows)?;
        let arguments = json!({ "columns": columns, "seed": seed, "mean_rows": mean_rows });
        let loss: Option<f64> = self.network.harness.call("step", arguments)?;
        loss.with_context(|| format!("the training loss is NaN or infinite: {NAN_ADVICE}"))
    }

    fn validation_loss(&mut self, batches: &[MiniBatch<Window>]) -> Result<f64> {
        let loss = |batch: &MiniBatch<Window>| {
            let arguments = json!({ "columns": self.network.share(&self.val, &batch.items)? });
            let loss: Option<f64> = self.network.harness.call("validate", arguments)?;
            loss.with_context(|| format!("the validation loss is NaN or infinite: {NAN_ADVICE}"))
        };
        let total = batches.iter().map(loss).sum();
        (self.check_imports)()?;
        total
    }

    fn save_weights(&mut self, path: &Path) -> Result<()> {
        self.network.harness.call("save_weights", json!({ "path": std::path::absolute(path)? }))
    }

    fn save_state(&self, bytes: &mut Vec<u8>) -> Result<()> {
        let state = self.network.harness.call_for_bytes("save_state", json!({}))?;
        bytes.extend((state.len() as u64).to_le_bytes());
        bytes.extend(state);
        Ok(())
    }

    fn restore_state(&mut self, bytes: &mut &[u8]) -> Result<()> {
        let (length, rest) = bytes.split_first_chunk().context("the checkpoint is truncated")?;
        let length = u64::from_le_bytes(*length) as usize;
        ensure!(length <= rest.len(), "the checkpoint is truncated");
        self.network.harness.share_bytes(&rest[..length])?;
        *bytes = &rest[length..];
        self.network.harness.call("load_state", json!({ "length": length }))
    }
}
