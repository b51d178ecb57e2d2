//! The memory of a network's training, and the errors for one that does not fit.

use anyhow::{Error, Result};
use indicatif::HumanBytes;

use crate::dataset::Split;
use crate::error::{bad_input, require};
use crate::linux::total_memory;
use crate::models::{ModelSpec, TrainingSizes};
use crate::nn::{Device, Train};

pub struct NetworkMemory<'a> {
    pub model: &'a ModelSpec,
    pub settings: &'a Train,
    pub train: &'a Split,
}

impl NetworkMemory<'_> {
    /// An estimate for this machine's main memory; 0 for a model that is no network of ours.
    pub fn bytes(&self) -> u64 {
        let Some(footprint) = self.model.build().ok().and_then(|model| model.footprint()) else {
            return 0;
        };
        let longest = self.train.histories().map(|history| history.rows.len()).max().unwrap_or(0);
        let batch_steps = self.settings.batch_size.0.saturating_mul(footprint.steps.min(longest));
        let batch_steps = if self.settings.device == Device::Cuda {
            0
        } else {
            batch_steps.min(2 * self.train.rows())
        };
        let known = self.train.known;
        footprint.bytes(&TrainingSizes {
            concepts: known.concepts,
            items: known.items,
            batch_steps,
        }) as u64
    }

    /// Fails if the machine has too little memory, and names the key whose default saves the most.
    pub fn require_fit(&self) -> Result<()> {
        let (needed, total) = (self.bytes(), total_memory());
        require!(
            needed <= total,
            "{} makes training need about {} of memory, and this machine has {}",
            self.costliest_setting()?,
            HumanBytes(needed),
            HumanBytes(total)
        );
        Ok(())
    }

    fn costliest_setting(&self) -> Result<String> {
        let of_model = self.model.settings.iter().map(|(key, value)| {
            let mut model = self.model.clone();
            model.settings.remove(key);
            (NetworkMemory { model: &model, ..*self }.bytes(), format!("model.{key} = {value}"))
        });
        let settings = Train {
            batch_size: self.model.build()?.train_defaults().batch_size,
            ..self.settings.clone()
        };
        let of_batch = (
            NetworkMemory { settings: &settings, ..*self }.bytes(),
            format!("train.batch_size = {}", self.settings.batch_size.0),
        );
        Ok(of_model.fold(of_batch, |best, other| if other.0 < best.0 { other } else { best }).1)
    }
}

/// Replaces libtorch's or PyTorch's error for a failed allocation with one that says what to change.
pub fn explain_out_of_memory(error: Error, settings: &Train) -> Error {
    let message = format!("{error:#}");
    let signs = [
        ("CUDA out of memory", "the GPU"),
        ("ALLOC_FAILED", "the GPU"),
        ("can't allocate memory", "this machine"),
    ];
    let Some((_, place)) = signs.into_iter().find(|(sign, _)| message.contains(sign)) else {
        return error;
    };
    let jobs = if settings.device == Device::Cuda { "--jobs-per-gpu" } else { "--jobs" };
    bad_input!(
        "{place} ran out of memory with train.batch_size = {}; lower that, the model's sizes or {jobs}",
        settings.batch_size.0
    )
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    #[test]
    fn running_out_of_gpu_memory_names_the_batch_size() {
        let settings = Train { device: Device::Cuda, ..Train::default() };
        let explain =
            |text: &'static str| explain_out_of_memory(anyhow!(text), &settings).to_string();
        let message =
            explain("the job crashed: Torch(\"CUDA out of memory. Tried to allocate 2.00 GiB");
        assert!(
            message.starts_with("the GPU ran out of memory with train.batch_size = 32;"),
            "{message}"
        );
        assert_eq!(explain("training diverged"), "training diverged");
    }
}
