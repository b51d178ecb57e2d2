//! The `train` section of a config.

use std::f64::consts::PI;
use std::path::PathBuf;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use crate::config::{Count, Fraction, Limit, NonNegative, Positive};
use crate::error::require;

// In build/custom_gradient.cpp.
unsafe extern "C" {
    safe fn cb_disable_tf32();
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Device {
    Cpu,
    /// A GPU. It is an error if there is none.
    Cuda,
    /// A GPU if there is one, and otherwise the CPU.
    Auto,
}

impl Device {
    /// The device that this setting selects on this machine, or `None` if it is unavailable.
    pub fn resolve(self) -> Option<Self> {
        static HAS_GPU: LazyLock<bool> = LazyLock::new(|| {
            tch::Cuda::is_available() && run_test_kernel(tch::Device::Cuda(0)).is_ok()
        });
        self.resolve_with(|| *HAS_GPU)
    }

    /// Like [`Device::resolve`], for another PyTorch than the one that `cb` has loaded.
    pub fn resolve_with(self, has_gpu: impl Fn() -> bool) -> Option<Self> {
        match self {
            Self::Cpu => Some(Self::Cpu),
            Self::Cuda | Self::Auto if has_gpu() => Some(Self::Cuda),
            Self::Cuda => None,
            Self::Auto => Some(Self::Cpu),
        }
    }
}

/// Multiplies two matrices. A build of libtorch may see a card that it has no kernels for.
pub fn run_test_kernel(device: tch::Device) -> anyhow::Result<()> {
    let ones = Tensor::f_ones([8, 8], (Kind::Float, device))?;
    let product = ones.f_matmul(&ones)?.f_double_value(&[0, 0])?;
    anyhow::ensure!(product == 8.0, "a matrix product came out wrong");
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Schedule {
    Constant,
    /// Half a cosine, from the end of the warm-up down to 0 after the last epoch.
    Cosine,
}

/// How a model is trained. Each kind has its own defaults, and reads only the keys that it needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Train {
    /// The maximum number of epochs.
    pub epochs: Count,
    /// The batch size: histories for a sequence model, and rows for other models.
    pub batch_size: Count,
    /// Divide a batch into shards of up to about this many rows, which idle cores compute at once.
    /// One of 512 rows or more has at least two, unless this is `all`. A GPU keeps it whole.
    pub shard_size: Limit,
    /// AdamW's learning rate.
    pub lr: Positive,
    /// AdamW's decoupled weight decay, on matrices only.
    pub weight_decay: NonNegative,
    /// How the learning rate changes over `epochs`.
    pub schedule: Schedule,
    /// Raise the learning rate from 0 over this many steps or, if it is below 1, this share of them.
    pub warmup: NonNegative,
    /// Scale down a gradient whose norm is larger than this.
    pub clip: Option<Positive>,
    /// The validation metric, such as `auc`, that chooses the epoch; the loss unless set.
    pub monitor: Option<String>,
    /// Stop after this many epochs without progress.
    pub patience: Count,
    /// The least gain in the validation loss, or in `monitor`, that counts as progress.
    pub min_delta: NonNegative,
    /// The per-step decay of the moving average of the weights, which is saved; 0 disables it.
    pub averaging: Fraction,
    /// Train on a seeded sample of this many rows, which a network resamples each epoch.
    pub max_rows: Limit,
    /// Whether a sequence model's training windows overlap, so that each starts with some context.
    /// Validation and test windows always do.
    pub overlap: bool,
    /// A saved model of the same kind to start from. Concepts and items are matched by name.
    pub init: Option<PathBuf>,
    /// Where networks run. Other models always use the CPU.
    pub device: Device,
    /// Threads per job. This affects floating-point rounding, so it is part of the cache key.
    pub threads: Count,
}

impl Default for Train {
    fn default() -> Self {
        Self {
            epochs: Count(30),
            batch_size: Count(32),
            shard_size: Limit::AtMost(3200),
            lr: Positive(3e-3),
            weight_decay: NonNegative(0.01),
            schedule: Schedule::Constant,
            warmup: NonNegative(0.0),
            clip: None,
            monitor: None,
            patience: Count(2),
            min_delta: NonNegative(3e-4),
            averaging: Fraction(0.995),
            max_rows: Limit::All,
            overlap: true,
            init: None,
            device: Device::Cpu,
            threads: Count(1),
        }
    }
}

impl Train {
    pub fn runtime(&self) -> Runtime {
        Runtime { device: self.device, threads: self.threads.0 }
    }

    /// The share of the learning rate for the step after `done` of all the `steps`.
    pub fn lr_factor(&self, done: usize, steps: usize) -> f64 {
        let (done, steps, warmup) = (done as f64, steps as f64, self.warmup.0);
        let warmup = if warmup < 1.0 { warmup * steps } else { warmup };
        match self.schedule {
            _ if done < warmup => ((done + 1.0) / warmup).min(1.0),
            Schedule::Constant => 1.0,
            Schedule::Cosine => f64::midpoint(1.0, (PI * (done - warmup) / (steps - warmup)).cos()),
        }
    }
}

/// The device and number of threads that a model runs with.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Runtime {
    pub device: Device,
    pub threads: usize,
}

impl Runtime {
    /// Fails if the device is unavailable, for example on a cluster node without a GPU.
    pub fn require(self) -> anyhow::Result<()> {
        require!(self.device.resolve().is_some(), "this job needs a GPU, but none is usable");
        Ok(())
    }

    /// Sets libtorch's thread count, and returns the device for tensors.
    pub fn start(self) -> tch::Device {
        tch::set_num_threads(self.threads as i32);
        // cuDNN's default precision moves an LSTM's probabilities by about 2e-4.
        cb_disable_tf32();
        if self.device == Device::Cuda { tch::Device::Cuda(0) } else { tch::Device::Cpu }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_rises_over_the_warmup_and_then_follows_the_schedule() {
        let factors = |schedule, warmup| {
            let settings = Train { schedule, warmup: NonNegative(warmup), ..Train::default() };
            [0, 3, 4, 10, 16].map(|done| (100.0 * settings.lr_factor(done, 16)).round())
        };
        assert_eq!(factors(Schedule::Constant, 0.0), [100.0; 5]);
        assert_eq!(factors(Schedule::Cosine, 4.0), [25.0, 100.0, 100.0, 50.0, 0.0]);
        assert_eq!(factors(Schedule::Cosine, 0.25), factors(Schedule::Cosine, 4.0));
    }
}
