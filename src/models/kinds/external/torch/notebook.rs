//! Writes what `cb_kt` needs to rebuild a saved module, or one of its batches, in its own process.

use std::fs;
use std::path::Path;

use anyhow::Result;
use tch::Device;

use super::columns::BatchEncoder;
use super::harness::pack;
use super::model::{SEED_FILE, TorchModel};
use super::python::MODULE_SOURCE;
use crate::error::require;
use crate::models::api::ModelInput;
use crate::models::registry::ModelSpec;
use crate::models::support::sequence::SequenceBatch;
use crate::nn::batching;
use crate::{files, json};

/// Also writes the code that reads the other files.
fn open(spec: &ModelSpec, folder: &Path, out: &Path) -> Result<(TorchModel, BatchEncoder)> {
    require!(spec.kind == "torch", "a `{}` model has no PyTorch module", spec.kind);
    files::write(&out.join("cb_module.py"), MODULE_SOURCE)?;
    Ok((serde_json::from_value(spec.settings.clone().into())?, BatchEncoder::load(folder)?))
}

/// Copies the model in `folder` to `out/model`, and describes its module in `out/module.json`.
pub fn write_module(spec: &ModelSpec, folder: &Path, out: &Path) -> Result<()> {
    let ((model, encoder), copy) = (open(spec, folder, out)?, out.join("model"));
    files::copy_folder(folder, &copy)?;
    let seed = json::read(&folder.join(SEED_FILE))?;
    json::write(&out.join("module.json"), &model.module_spec(&copy, None, &encoder, seed)?)
}

/// Writes one batch with all the windows of `input`, in order, as `out/batch` and `out/batch.json`.
pub fn write_batch(spec: &ModelSpec, folder: &Path, input: &ModelInput, out: &Path) -> Result<()> {
    let (model, encoder) = open(spec, folder, out)?;
    let (data, windows) = (encoder.data(input)?, batching::windows(&input.split, model.history.0));
    let batch = SequenceBatch::new(&data, &windows, Device::Cpu);
    let (bytes, layout) = pack(encoder.columns(&data, &batch), 0);
    fs::write(out.join("batch"), bytes)?;
    json::write(&out.join("batch.json"), &layout)
}
