//! `cb doctor`

use std::{env, fs, thread};

use anyhow::{Context, Result};
use indicatif::HumanBytes;
use tch::Cuda;

use super::doctor_models;
use super::options::{EngineArgs, cache_folder};
use crate::data::query::{duckdb_program, duckdb_version};
use crate::error::bad_input;
use crate::linux::available_memory;
use crate::messages::print;
use crate::native::{LIBTORCH, XGBOOST};
use crate::nn::{Device, run_test_kernel};
use crate::pipeline::Exit;
use crate::plural::count;
use crate::remote::env_var;
use crate::track::Destination;

const KEYS: [&str; 6] = [
    "OPENAI_API_KEY",
    "DEEPSEEK_API_KEY",
    "HF_TOKEN",
    "EBIRD_API_KEY",
    "MLFLOW_TRACKING_TOKEN",
    "MLFLOW_TRACKING_PASSWORD",
];

#[derive(clap::Args)]
pub struct Args {
    /// Also train every network briefly, audit it, and compare it with the CPU.
    #[arg(long)]
    models: bool,
    /// Where --models trains. The CPU then uses the operations that a GPU would.
    #[arg(long, default_value = "auto", requires = "models")]
    device: Device,
    #[command(flatten)]
    engine: EngineArgs,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let exit = check_machine()?;
        if !self.models {
            return Ok(exit);
        }
        let device = self
            .device
            .resolve()
            .ok_or_else(|| bad_input!("--device cuda: there is no usable GPU"))?;
        Ok(exit.max(doctor_models::run(device, &self.engine)?))
    }
}

/// Reports on this machine. It contacts no server, and prints no secret.
fn check_machine() -> Result<Exit> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let has_slurm = env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .any(|folder| folder.join("sbatch").is_file());
    let mlflow =
        Destination::from_environment().map(|uri| uri.map_or_else(|problem| problem, String::from));
    let mut checks = vec![
        ("cb", Ok(env!("CARGO_PKG_VERSION").into())),
        ("libtorch", run_test_kernel(tch::Device::Cpu).map(|()| LIBTORCH.to_string())),
        ("device", device()),
        ("XGBoost", Ok(XGBOOST.to_string())),
        ("DuckDB", duckdb()),
        (
            "machine",
            Ok(format!(
                "{}, {} of memory available",
                count(cores, "core"),
                HumanBytes(available_memory())
            )),
        ),
        ("cache", cache()),
        ("Slurm", Ok(if has_slurm { "sbatch is on the PATH" } else { "not found" }.into())),
        ("MLflow", Ok(mlflow.unwrap_or("MLFLOW_TRACKING_URI is not set".into()))),
    ];
    checks.extend(KEYS.map(|key| (key, Ok(env_var(key).map_or("not set", |_| "set").into()))));
    for (name, outcome) in &checks {
        let text =
            outcome.as_ref().map_or_else(|error| format!("PROBLEM: {error:#}"), String::clone);
        print(format!("{name:<26}{text}"))?;
    }
    Ok(if checks.iter().all(|(_, outcome)| outcome.is_ok()) { Exit::Done } else { Exit::Failed })
}

fn device() -> Result<String> {
    if !Cuda::is_available() {
        return Ok(match tch::utils::has_cudart() {
            true => "CPU only; libtorch's CUDA library is loaded, but finds no GPU or driver",
            false => "CPU only; this libtorch has no CUDA, which pip's `cb-kt[cuda]` adds",
        }
        .into());
    }
    run_test_kernel(tch::Device::Cuda(0)).context(
        "this libtorch cannot use the GPU. A V100, a P100 or a GTX 10xx needs PyTorch's `cu126` build",
    )?;
    Ok(format!("CPU, and {} CUDA GPUs", Cuda::device_count()))
}

fn duckdb() -> Result<String> {
    Ok(format!("{}, from {}", duckdb_version()?, duckdb_program()?.display()))
}

fn cache() -> Result<String> {
    let folder = cache_folder()?;
    let probe = || {
        fs::create_dir_all(&folder)?;
        tempfile::tempfile_in(&folder)?.lock()?;
        anyhow::Ok(rustix::fs::statvfs(&folder)?)
    };
    let disk =
        probe().map_err(|error| error.context(format!("cannot use {}", folder.display())))?;
    Ok(format!("{}, with {} free", folder.display(), HumanBytes(disk.f_bavail * disk.f_frsize)))
}
