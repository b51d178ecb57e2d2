//! The `train` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::{Count, Fraction, Limit, NonNegative, Positive};
use crate::error::require;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Device {
    Cpu,
    /// The first GPU. Having none is an error.
    Cuda,
    /// The first GPU if there is one, and otherwise the CPU.
    Auto,
}

impl Device {
    /// The device that this setting comes to on this machine, if any.
    pub fn resolve(self) -> Option<Self> {
        match self {
            Self::Cpu => Some(Self::Cpu),
            Self::Cuda | Self::Auto if tch::Cuda::is_available() => Some(Self::Cuda),
            Self::Cuda => None,
            Self::Auto => Some(Self::Cpu),
        }
    }
}

/// How a model is trained. Each kind has its own defaults, and reads only the keys that it needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Train {
    /// The most passes over the training rows.
    pub epochs: Count,
    /// Histories in a batch for a sequence model; rows for any other.
    pub batch_size: Count,
    /// AdamW's learning rate.
    pub lr: Positive,
    /// AdamW's decoupled weight decay, on matrices only.
    pub weight_decay: NonNegative,
    /// Stop after this many epochs without a lower validation loss.
    pub patience: Count,
    /// The decay a step of the moving average of the weights, which is what is kept; 0 for none.
    pub averaging: Fraction,
    /// Train on a seeded sample of this many rows, which a network draws anew each epoch.
    pub max_rows: Limit,
    /// Where networks run. Other models always use the CPU.
    pub device: Device,
    /// Threads for one job. It changes the last bits of a result, so it is part of its key.
    pub threads: Count,
}

impl Default for Train {
    fn default() -> Self {
        Self {
            epochs: Count(30),
            batch_size: Count(32),
            lr: Positive(3e-3),
            weight_decay: NonNegative(0.01),
            patience: Count(2),
            averaging: Fraction(0.995),
            max_rows: Limit::All,
            device: Device::Cpu,
            threads: Count(1),
        }
    }
}

impl Train {
    pub fn runtime(&self) -> Runtime {
        Runtime { device: self.device, threads: self.threads.0 }
    }
}

/// Where a model computes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Runtime {
    pub device: Device,
    pub threads: usize,
}

impl Runtime {
    /// Fails if the device is not to be had, as on a cluster's node without a GPU.
    pub fn require(self) -> anyhow::Result<()> {
        require!(self.device.resolve().is_some(), "this job is for a GPU, and has no usable one");
        Ok(())
    }

    /// Sets libtorch's threads, and returns the device for tensors.
    pub fn start(self) -> tch::Device {
        tch::set_num_threads(self.threads as i32);
        if self.device == Device::Cuda { tch::Device::Cuda(0) } else { tch::Device::Cpu }
    }
}
