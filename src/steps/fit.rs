//! Trains a model into a self-contained folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::inputs::{self, FittedModel, JobMonitor, SplitInputs};
use super::network_memory::{NetworkMemory, explain_out_of_memory};
use crate::dataset::{Split, Vocabulary};
use crate::engine::{Input, Job, Placement, Step, Unkeyed, catch_panics, total_memory};
use crate::files;
use crate::models::manifest::{ModelManifest, TrainLearners};
use crate::models::{Fit, ModelSpec, Sources, TRAINING_DIR};
use crate::nn::pretrained::Checkpoint;
use crate::nn::{Monitor, TRAINER_STATE_FILE, Train};

/// Inputs that the model does not read are `None` or at their defaults, to keep the key narrow.
#[derive(Serialize, Deserialize)]
pub struct FitModel {
    pub model: ModelSpec,
    pub settings: Train,
    pub seed: u64,
    pub train: Option<SplitInputs>,
    pub val: Option<SplitInputs>,
    pub target_stats: Option<Input>,
    /// A pretrained model's config and weights.
    pub checkpoint: Option<[Input; 2]>,
    pub sources: Option<SourceInputs>,
    /// The versions of the user's Python and PyTorch, if the model runs on them.
    pub interpreter: Option<String>,
    /// Whether a longer fit can resume from this one.
    pub resumable: bool,
    /// Not in the key, since resuming gives bit-identical results.
    pub resume_from: Unkeyed<Option<ResumePoint>>,
}

/// A shorter, resumable fit, and the time that it took.
#[derive(Serialize, Deserialize)]
pub struct ResumePoint {
    pub model: PathBuf,
    pub seconds: f64,
}

/// The user's source files, by their paths relative to `source_dir`.
#[derive(Serialize, Deserialize)]
pub struct SourceInputs {
    pub source_dir: Unkeyed<PathBuf>,
    pub files: BTreeMap<PathBuf, Input>,
}

impl SourceInputs {
    fn copy_into(&self, folder: &Path) -> Result<()> {
        let names = self.files.keys().cloned().collect();
        Sources { source_dir: self.source_dir.value.clone(), names }.copy_into(folder)
    }
}

fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    for name in files::list_recursive(from)? {
        files::write(&to.join(&name), fs::read(from.join(&name))?)?;
    }
    Ok(())
}

impl Step for FitModel {
    const KIND: &str = "fit";

    fn code(&self) -> Vec<&'static str> {
        inputs::code(module_path!(), &self.model)
    }

    fn placement(&self) -> Placement {
        inputs::placement(&self.model, self.settings.runtime())
    }

    fn memory(&self) -> u64 {
        let rows = |rows: &Option<SplitInputs>| {
            rows.as_ref().and_then(|rows| rows.dimensions().ok()).unwrap_or_default()
        };
        let ((train, inputs), (val, _)) = (rows(&self.train), rows(&self.val));
        let max_rows = self.settings.max_rows.as_usize();
        let model_bytes = self
            .model
            .build()
            .map_or(0, |model| model.memory(train.min(max_rows) + val.min(max_rows), inputs));
        let network = self.with_network_memory(|network| network.bytes()).unwrap_or_default();
        // One that cannot fit is refused as soon as it starts, so it need not wait for the others.
        let network = if network > total_memory() { 0 } else { network };
        inputs::memory(&self.model, train + val) + model_bytes as u64 + network
    }

    fn run(&self, job: &Job) -> Result<()> {
        let resumed_state = || {
            let ResumePoint { model, seconds } = self.resume_from.value.as_ref()?;
            fs::read(model.join(TRAINER_STATE_FILE)).ok().inspect(|_| job.inherit_seconds(*seconds))
        };
        self.with_network_memory(|network| network.require_fit()).transpose()?;
        catch_panics(|| self.fit_into(job.out, &JobMonitor { job, initial_state: &resumed_state }))
            .map_err(|error| explain_out_of_memory(error, &self.settings))
    }
}

impl FitModel {
    fn with_network_memory<T>(&self, action: impl FnOnce(NetworkMemory) -> T) -> Option<T> {
        let train = Split::open(&self.train.as_ref()?.split).ok()?;
        Some(action(NetworkMemory { model: &self.model, settings: &self.settings, train: &train }))
    }

    pub fn fit_into(&self, folder: &Path, monitor: &dyn Monitor) -> Result<()> {
        let fit = self.open(folder, monitor)?;
        self.model.build()?.fit(&fit)?;
        let train = fit.train.map(|train| train.split);
        train.iter().try_for_each(|train| TrainLearners::save(train, folder))?;
        ModelManifest::write(
            self.model.clone(),
            train.is_some_and(|train| !train.columns.truth.is_empty()),
            folder,
        )
    }

    /// Writes what a model finds in its folder before it is fitted, and opens its inputs.
    pub fn open<'a>(&'a self, folder: &'a Path, monitor: &'a dyn Monitor) -> Result<Fit<'a>> {
        let training = folder.join(TRAINING_DIR);
        let vocabulary =
            self.train.as_ref().map(|train| Vocabulary::open(&train.split)).transpose()?;
        match (&self.target_stats, &vocabulary) {
            // The target statistics' folder includes the training vocabulary.
            (Some(target_stats), _) => copy_folder(target_stats, &training)?,
            (None, Some(vocabulary)) => vocabulary.save(&training)?,
            (None, None) => {}
        }
        self.sources.iter().try_for_each(|sources| sources.copy_into(folder))?;
        // The user's PyTorch may have a GPU where ours has none.
        if self.interpreter.is_none() {
            self.settings.runtime().require()?;
        }
        Ok(Fit {
            source_dir: self.sources.as_ref().map(|sources| sources.source_dir.value.as_path()),
            train: self.train.as_ref().map(|rows| rows.open(&training)).transpose()?,
            val: self.val.as_ref().map(|rows| rows.open(&training)).transpose()?,
            vocabulary,
            checkpoint: self
                .checkpoint
                .as_ref()
                .map(|[config, weights]| Checkpoint { config, weights }),
            settings: &self.settings,
            seed: self.seed,
            folder,
            resumable: self.resumable,
            monitor,
        })
    }

    /// The model that this step has written to `folder`.
    pub fn into_fitted(self, folder: Input) -> FittedModel {
        FittedModel {
            spec: self.model,
            folder,
            runtime: self.settings.runtime(),
            interpreter: self.interpreter,
            source_dir: self.sources.map(|sources| sources.source_dir.value).into(),
        }
    }
}
