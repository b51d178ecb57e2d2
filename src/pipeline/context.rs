//! Where steps run.

use anyhow::Result;

use crate::config::Document;
use crate::engine::{Engine, JobOptions};
use crate::experiment::Config;
use crate::models::Interpreter;
use crate::nn::Device;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Executor {
    /// Threads and worker processes on this machine.
    Local,
    /// A Slurm job for each step that would have a worker process.
    Slurm,
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub engine: &'a Engine,
    pub executor: Executor,
}

impl<'a> Context<'a> {
    pub fn local(engine: &'a Engine) -> Self {
        Self { engine, executor: Executor::Local }
    }

    /// The device for a config's networks. A cluster's GPUs are not visible from its login node.
    pub(super) fn device(&self, config: &Config) -> Device {
        match (self.executor, config.train.device) {
            (Executor::Slurm, Device::Auto) if config.slurm.wants_gpus() => Device::Cuda,
            (Executor::Slurm, Device::Auto) => Device::Cpu,
            (Executor::Slurm, device) => device,
            (_, device) => resolve_device(device, config.host.python()).unwrap_or(device),
        }
    }

    pub(super) fn job_options<'b>(&self, config: &'b Config, label: &'b str) -> JobOptions<'b> {
        let slurm = (self.executor == Executor::Slurm).then_some(&config.slurm);
        JobOptions { slurm, ..JobOptions::new(label) }
    }
}

/// The device that a setting selects for our libtorch, or for the PyTorch of a user's interpreter.
pub(super) fn resolve_device(device: Device, interpreter: Option<&Interpreter>) -> Option<Device> {
    interpreter.map_or_else(|| device.resolve(), |python| device.resolve_with(|| python.has_gpu()))
}

/// Like [`resolve_device`], with an error that points to where `settings` set it.
pub(super) fn require_device(
    settings: &Document,
    device: Device,
    interpreter: Option<&Interpreter>,
) -> Result<Device> {
    resolve_device(device, interpreter).ok_or_else(|| {
        let library = match interpreter {
            Some(python) => format!("a CUDA build of PyTorch in `{python}`"),
            None => "a libtorch with CUDA (see `cb doctor`)".into(),
        };
        settings.descend(["train", "device"]).error(format!(
            "there is no usable GPU. That needs an NVIDIA driver, and {library}; \"auto\" falls \
             back to the CPU"
        ))
    })
}
