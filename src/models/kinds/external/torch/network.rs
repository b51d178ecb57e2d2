//! The user's module, as a network that can be trained and can predict.

use std::cell::Cell;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tch::{Device, Kind, Tensor};

use super::columns::BatchEncoder;
use super::harness::Harness;
use crate::dataset::Prediction;
use crate::models::api::{Fit, ModelInput, Predictor};
use crate::models::support::sequence::{self, Candidates, SequenceBatch, SequenceData};
use crate::nn::batching::{self, MiniBatch, Window};
use crate::nn::{Loss, Trainable, TrainingStep};

pub const WEIGHTS_FILE: &str = "weights.pt";
/// The work that Python is given at once. An interrupt or a checkpoint has to wait for it.
const QUEUED_SECONDS: f64 = 0.3;
const MAX_QUEUED_BATCHES: usize = 32;
const MAX_QUEUED_BYTES: usize = 64 << 20;
/// How many of an epoch's batches the statistics of BatchNorm are measured on.
const CALIBRATION_BATCHES: usize = 100;

/// A module that has been built in its Python process.
pub struct TorchNetwork {
    pub harness: Harness,
    pub encoder: BatchEncoder,
    /// The window of its predictions.
    history: usize,
    /// How many batches to send at once. It follows their speed, and changes no result.
    queue_length: Cell<usize>,
}

/// What `forward` returns.
#[derive(Deserialize)]
pub struct Outputs {
    /// Whether it has a logit for each option.
    picks: bool,
    /// Whether its values seem to be probabilities instead of logits.
    pub probabilities: bool,
}

impl TorchNetwork {
    pub fn new(harness: Harness, encoder: BatchEncoder, history: usize) -> Self {
        Self { harness, encoder, history, queue_length: Cell::new(1) }
    }

    /// Shares one batch with the process, and returns the `columns` argument that describes it.
    fn share(&self, data: &SequenceData, windows: &[Window], offset: &mut usize) -> Result<Value> {
        let batch = SequenceBatch::new(data, windows, Device::Cpu);
        self.harness.share_tensors(self.encoder.columns(data, &batch), offset)
    }

    /// Calls `method` with one or more of the first batches, each with its other arguments. The next
    /// batch is built while Python computes, and Python is slower if it has to wait between two.
    fn losses<'w, T: DeserializeOwned>(
        &self,
        method: &str,
        data: &SequenceData,
        batches: impl Iterator<Item = (&'w [Window], Value)>,
    ) -> Result<Vec<Option<T>>> {
        let (mut offset, mut sent) = (0, 0);
        for (windows, mut arguments) in batches.take(self.queue_length.get()) {
            arguments["columns"] = self.share(data, windows, &mut offset)?;
            self.harness.send(method, arguments);
            sent += 1;
            if offset > MAX_QUEUED_BYTES {
                break;
            }
        }
        let started = Instant::now();
        let losses = (0..sent).map(|_| self.harness.receive()).collect();
        let affordable = sent as f64 * QUEUED_SECONDS / started.elapsed().as_secs_f64();
        self.queue_length.set((affordable as usize).clamp(1, MAX_QUEUED_BATCHES.min(2 * sent)));
        losses
    }

    /// Calls a method that reads as many of `batches` as it likes.
    pub fn call_with_batches(
        &self,
        method: &str,
        mut arguments: Value,
        data: &SequenceData,
        batches: &[MiniBatch<Window>],
    ) -> Result<()> {
        arguments["batches"] = batches.len().into();
        self.harness.send(method, arguments);
        self.harness.receive_with(|index| self.share(data, &batches[index].items, &mut 0))
    }

    pub fn outputs(&self, data: &SequenceData, windows: &[Window]) -> Result<Outputs> {
        self.harness.call("outputs", json!({ "columns": self.share(data, windows, &mut 0)? }))
    }
}

impl Predictor for TorchNetwork {
    fn predict(&self, input: &ModelInput) -> Result<Prediction> {
        let (data, split) = (&self.encoder.data(input)?, &input.split);
        let history = self.history;
        let sample = batching::windows(split, history).into_iter().take(2);
        let picks = self.outputs(data, &Vec::from_iter(sample))?.picks;
        let width = if picks { split.layout.width } else { 1 };
        let values = sequence::predict(
            data,
            history,
            Candidates::CopyWindow,
            width,
            Device::Cpu,
            |batch| {
                let columns =
                    self.harness.share_tensors(self.encoder.columns(data, batch), &mut 0)?;
                let bytes =
                    self.harness.call_for_bytes("predict", json!({ "columns": columns }))?;
                let count = (bytes.len() / size_of::<f32>()) as i64;
                let all = Tensor::from_data_size(&bytes, &[count], Kind::Float);
                let per_step = if picks { self.encoder.choices(split) } else { 1 };
                Ok(all.view([-1, per_step as i64]).narrow(1, 0, width as i64).contiguous())
            },
        )?;
        Ok(if picks { Prediction::choice(split, values) } else { Prediction::binary(values) })
    }
}

/// A network with the rows that it is trained and validated on.
pub struct Training<'a> {
    pub network: &'a TorchNetwork,
    pub train: SequenceData<'a>,
    pub val: SequenceData<'a>,
}

impl<'a> Training<'a> {
    pub fn new(network: &'a TorchNetwork, fit: &'a Fit) -> Result<Self> {
        let [train, val] = [fit.train(), fit.val()].map(|input| network.encoder.data(input));
        Ok(Self { network, train: train?, val: val? })
    }
}

const NAN_ADVICE: &str = "look for a log or a division of 0, an attention row with every position \
    masked, or a missing value in an `extra` or `after` column; late in training, lower train.lr. \
    `cb debug` runs the module in the foreground";

impl Trainable<Window> for Training<'_> {
    const WEIGHTS_FILE: &'static str = WEIGHTS_FILE;

    fn steps(&mut self, steps: &[TrainingStep<Window>], mean_rows: f64) -> Result<Vec<Loss>> {
        let batches = steps.iter().map(|&TrainingStep { items, seed, lr_factor }| {
            (items, json!({ "seed": seed, "lr_factor": lr_factor, "mean_rows": mean_rows }))
        });
        let losses = self.network.losses::<Loss>("step", &self.train, batches)?;
        let losses: Option<_> = losses.into_iter().collect();
        losses.with_context(|| format!("the training loss is NaN or infinite: {NAN_ADVICE}"))
    }

    fn finish_epoch(&mut self, batches: &[MiniBatch<Window>]) -> Result<()> {
        let sample = &batches[..batches.len().min(CALIBRATION_BATCHES)];
        self.network.call_with_batches("finish_epoch", json!({}), &self.train, sample)
    }

    fn validation_loss(&mut self, batches: &[MiniBatch<Window>]) -> Result<f64> {
        let mut losses = Vec::new();
        while losses.len() < batches.len() {
            let rest = batches[losses.len()..].iter().map(|batch| (&batch.items[..], json!({})));
            losses.extend(self.network.losses::<f64>("validate", &self.val, rest)?);
        }
        let total: Option<f64> = losses.into_iter().sum();
        total.with_context(|| format!("the validation loss is NaN or infinite: {NAN_ADVICE}"))
    }

    fn save_weights(&mut self, path: &Path) -> Result<()> {
        self.network.harness.call_with_path("save_weights", path)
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
