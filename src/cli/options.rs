//! Arguments that several commands share.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, thread};

use anyhow::Result;
use clap::Args;

use super::output::has_extension;
use crate::engine::{Engine, EngineOptions};
use crate::error::{bad_input, require};
use crate::experiment::saved::SavedModels;
use crate::experiment::{self, Experiment, LoadOptions};
use crate::report::shell_word;

/// An experiment file, and the flags that select from it.
#[derive(Args)]
pub struct ExperimentArgs {
    /// The experiment's TOML file.
    #[arg(value_name = "FILE.toml")]
    file: PathBuf,
    #[command(flatten)]
    options: LoadArgs,
}

impl ExperimentArgs {
    /// One experiment for each selected data set.
    pub fn load(self) -> Result<Vec<Experiment>> {
        let is_config = ["toml", "yaml", "yml"].iter().any(|end| has_extension(&self.file, end));
        let is_data = self.file.is_dir()
            || (self.file.is_file() && self.file.extension().is_some() && !is_config);
        require!(
            !is_data,
            "{} is not an experiment's TOML file; if it holds answers, this writes one for it: cb init --data {}",
            self.file.display(),
            shell_word(&self.file)
        );
        experiment::load(&self.file, &self.options.try_into()?)
    }
}

#[derive(Args)]
pub struct LoadArgs {
    /// Apply a profile's settings, and include the runs that require it.
    #[arg(long = "profile", value_name = "NAME")]
    profiles: Vec<String>,
    #[command(flatten)]
    overrides: Overrides,
    /// Keep only the named runs.
    #[arg(long, value_name = "RUN")]
    only: Vec<String>,
    /// Keep only the named data sets.
    #[arg(long = "dataset", value_name = "NAME")]
    datasets: Vec<String>,
    #[command(flatten)]
    trust: TrustArgs,
}

impl TryFrom<LoadArgs> for LoadOptions {
    type Error = anyhow::Error;

    fn try_from(LoadArgs { profiles, overrides, only, datasets, trust }: LoadArgs) -> Result<Self> {
        let (assignments, saved_models) = (overrides.assignments, trust.saved_models()?);
        Ok(Self { profiles, assignments, only, datasets, saved_models })
    }
}

/// Two config files, under the flags that the CleverBirds authors use.
#[derive(Args)]
pub struct ConfigArgs {
    /// Settings that models share, such as the data.
    #[arg(long = "base_config", visible_alias = "base-config", value_name = "B.yaml")]
    base: Option<PathBuf>,
    /// The model's own settings, which override the base.
    #[arg(long = "experiment_config", visible_alias = "experiment-config", value_name = "E.yaml")]
    experiment: PathBuf,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    trust: TrustArgs,
}

impl ConfigArgs {
    pub fn load(self, saved: Option<&Path>) -> Result<Experiment> {
        let (assignments, saved_models) = (self.overrides.assignments, self.trust.saved_models()?);
        let options = LoadOptions { assignments, saved_models, ..LoadOptions::default() };
        experiment::from_configs(self.base.as_deref(), &self.experiment, saved, &options)
    }
}

#[derive(Args)]
pub struct Overrides {
    /// Override a setting, as in train.lr=1e-3.
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub assignments: Vec<String>,
}

#[derive(Args)]
pub struct TrustArgs {
    /// Let a saved model that was not trained with this cache run its code.
    #[arg(long)]
    pub trust_code: bool,
}

impl TrustArgs {
    fn saved_models(&self) -> Result<Arc<SavedModels>> {
        Ok(SavedModels::new(cache_folder()?, self.trust_code).into())
    }
}

#[derive(Args, Default)]
pub struct EngineArgs {
    /// The maximum number of working threads [default: the number of cores].
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The memory budget that jobs share [default: what is available].
    #[arg(long, value_name = "GB")]
    memory: Option<NonZeroU32>,
    /// The most jobs that share one GPU [default: 2].
    #[arg(long, value_name = "N")]
    jobs_per_gpu: Option<NonZeroUsize>,
    /// Start no new job after one has failed.
    #[arg(long)]
    pub fail_fast: bool,
}

impl EngineArgs {
    pub fn open(&self, dry_run: bool) -> Result<Engine> {
        self.open_at(cache_folder()?, dry_run)
    }

    pub fn open_at(&self, cache: PathBuf, dry_run: bool) -> Result<Engine> {
        Engine::open(EngineOptions { dry_run, ..self.options(cache) })
    }

    /// An engine that leaves nothing of its input in the cache.
    pub fn open_private(&self) -> Result<Engine> {
        Engine::open(EngineOptions { is_private: true, ..self.options(cache_folder()?) })
    }

    fn options(&self, cache: PathBuf) -> EngineOptions {
        EngineOptions {
            cache,
            jobs: self.jobs.or(thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get),
            memory: self.memory.map(|gigabytes| u64::from(gigabytes.get()) * 1_000_000_000),
            jobs_per_gpu: self.jobs_per_gpu.map_or(2, NonZeroUsize::get),
            fail_fast: self.fail_fast,
            dry_run: false,
            is_private: false,
        }
    }
}

pub fn cache_folder() -> Result<PathBuf> {
    let chosen = env::var_os("CB_CACHE_DIR").filter(|folder| !folder.is_empty());
    let cache = chosen.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("cb")));
    cache.ok_or_else(|| bad_input!("there is no home folder for the cache: set CB_CACHE_DIR"))
}
