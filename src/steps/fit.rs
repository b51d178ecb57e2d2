//! Trains a model into a self-contained folder.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::inputs::{self, JobMonitor, SplitInputs};
use super::network_memory::{NetworkMemory, explain_out_of_memory};
use crate::dataset::{Split, Vocabulary};
use crate::engine::{
    Artifact, Input, Job, Placement, Step, Unkeyed, Usage, catch_panics, fingerprint,
};
use crate::eval::monitored;
use crate::files;
use crate::linux::total_memory;
use crate::models::saved::{Origin, Roster, TrainedModel};
use crate::models::{
    Choices, Fit, FitMethod, Installation, ModelSpec, Saved, Sources, TRAINING_DIR,
};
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
    /// The model that `train.init` names.
    pub init: Option<Input>,
    /// In a refit, what the scored model chose on its validation rows.
    pub fixed: Choices,
    pub sources: Option<SourceInputs>,
    /// The user's Python, if the model runs on it.
    pub python: Option<Installation>,
    /// Identifies what the user's module read in its smoke test. The fit is observed too, but its
    /// checkpoints are found by its key alone.
    pub smoke_test_reads: Option<String>,
    /// The epoch to pause after, so that a longer fit can resume from this one.
    pub pause_after: Option<usize>,
    /// Not in the key, since resuming gives bit-identical results.
    pub resume_from: Unkeyed<Option<ResumePoint>>,
}

/// A shorter, resumable fit, and what it cost.
#[derive(Serialize, Deserialize)]
pub struct ResumePoint {
    pub model: PathBuf,
    pub usage: Usage,
}

/// The files that the config names, by their paths relative to `source_dir`.
#[derive(Serialize, Deserialize)]
pub struct SourceInputs {
    pub source_dir: Unkeyed<PathBuf>,
    pub files: BTreeMap<PathBuf, Input>,
}

impl ResumePoint {
    /// Where a longer training can resume from this model's.
    pub fn after(model: &TrainedModel) -> Option<Self> {
        Some(Self { model: model.folder.to_path_buf(), usage: model.fit_usage()? })
    }
}

impl SourceInputs {
    fn sources(&self) -> Sources {
        let names = self.files.keys().cloned().collect();
        Sources { source_dir: self.source_dir.value.clone(), names }
    }

    /// Saves these files with the model, and the others that it has been seen to read.
    fn copy_with_observed(&self, folder: &Path, monitor: &dyn Monitor) -> Result<()> {
        let Some(observer) = monitor.observer() else { return Ok(()) };
        let (mut sources, reads) = (self.sources(), observer.reads());
        for file in sources.add_observed(reads.files.keys()) {
            let file = file.display();
            monitor
                .log(format!("{file} is not saved with the model, unless `model.files` lists it"));
        }
        sources.copy_into(folder)
    }
}

/// Uses a model that has just been saved. It must reproduce the loss that training kept it for.
fn reload(fit: &Fit, saved: &Saved) -> Result<()> {
    if let Some(kept) = fit.kept.get() {
        kept.require_reproduced(fit.model.reloaded_loss(fit, saved, &kept.rows)?)?;
    } else if fit.model.needs().method == FitMethod::Program && fit.monitor.observer().is_some() {
        // This only shows what a program reads to predict. The prediction step reports a failure,
        // which must not cost the training.
        let _ = fit.model.load(saved)?.predict(fit.val());
    }
    Ok(())
}

/// A kind that has not counted its parameters has those that it shows by name, if it shows any.
fn save_record(fit: &Fit, saved: &Saved) -> Result<()> {
    let mut record = fit.record.take();
    if record.parameters.is_none() {
        record.parameters = Some(fit.model.parameters(saved)?.values()).filter(|&count| count > 0);
    }
    record.save(fit.folder)
}

impl Step for FitModel {
    const KIND: &str = "fit";
    type Output = TrainedModel;

    fn code(&self) -> Vec<&'static str> {
        let mut code = Self::code_for(&self.model);
        code.extend(self.settings.monitor.as_ref().map(|_| fingerprint(monitored::MODULE)));
        code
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

    fn working_dir(&self) -> Option<&Path> {
        self.source_dir()
    }

    fn run(&self, job: &Job) -> Result<()> {
        let resumed_state = || {
            let ResumePoint { model, usage } = self.resume_from.value.as_ref()?;
            fs::read(model.join(TRAINER_STATE_FILE)).ok().inspect(|_| job.inherit_usage(*usage))
        };
        self.with_network_memory(|network| network.require_fit()).transpose()?;
        catch_panics(|| self.fit_into(job.out, &JobMonitor { job, initial_state: &resumed_state }))
            .map_err(|error| explain_out_of_memory(error, &self.settings))
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        let target_stats = self.target_stats.as_ref().map(|_| artifact.part(TRAINING_DIR));
        Ok(self.trained_model(artifact.as_input(), target_stats, artifact.usage()))
    }
}

impl FitModel {
    /// The fingerprints of the code that fits a kind.
    pub fn code_for(model: &ModelSpec) -> Vec<&'static str> {
        inputs::code(module_path!(), model)
    }

    fn with_network_memory<T>(&self, action: impl FnOnce(NetworkMemory) -> T) -> Option<T> {
        let train = Split::open(&self.train.as_ref()?.split).ok()?;
        Some(action(NetworkMemory { model: &self.model, settings: &self.settings, train: &train }))
    }

    pub fn source_dir(&self) -> Option<&Path> {
        self.sources.as_ref().map(|sources| sources.source_dir.value.as_path())
    }

    pub fn fit_into(&self, folder: &Path, monitor: &dyn Monitor) -> Result<()> {
        let fit = self.open(folder, monitor)?;
        monitor.measure(&mut || fit.model.fit(&fit))?;
        if let Some(train) = &fit.train {
            let inherited = fit.init.map(Roster::open).transpose()?.unwrap_or_default();
            inherited.with(&train.split, fit.vocabulary()).save(folder)?;
        }
        fit.with_saved(|saved| reload(&fit, saved).and_then(|()| save_record(&fit, saved)))?;
        if let Some(sources) = &self.sources {
            sources.copy_with_observed(folder, monitor)?;
        }
        Ok(())
    }

    /// Writes what a model finds in its folder before it is fitted, and opens its inputs.
    pub fn open<'a>(&'a self, folder: &'a Path, monitor: &'a dyn Monitor) -> Result<Fit<'a>> {
        let training = folder.join(TRAINING_DIR);
        let vocabulary =
            self.train.as_ref().map(|train| Vocabulary::open(&train.split)).transpose()?;
        match (&self.target_stats, &vocabulary) {
            // The target statistics' folder includes the training vocabulary.
            (Some(target_stats), _) => files::copy_folder(target_stats, &training)?,
            (None, Some(vocabulary)) => vocabulary.save(&training)?,
            (None, None) => {}
        }
        self.sources.iter().try_for_each(|named| named.sources().copy_into(folder))?;
        let model = self.model.build()?;
        model.needs().require_device(self.settings.runtime())?;
        Ok(Fit {
            model,
            source_dir: self.source_dir(),
            train: self.train.as_ref().map(|rows| rows.open(&training)).transpose()?,
            val: self.val.as_ref().map(|rows| rows.open(&training)).transpose()?,
            vocabulary,
            checkpoint: self
                .checkpoint
                .as_ref()
                .map(|[config, weights]| Checkpoint { config, weights }),
            init: self.init.as_deref(),
            fixed: self.fixed,
            settings: &self.settings,
            seed: self.seed,
            folder,
            pause_after: self.pause_after,
            monitor,
            kept: OnceCell::new(),
            record: RefCell::default(),
        })
    }

    /// The model that this step has written to `folder`.
    pub fn trained_model(
        &self,
        folder: Input,
        target_stats: Option<Input>,
        usage: Usage,
    ) -> TrainedModel {
        TrainedModel {
            spec: self.model.clone(),
            folder,
            target_stats,
            runtime: self.settings.runtime(),
            python: self.python.clone(),
            origin: Origin::Fitted { usage, source_dir: self.source_dir().map(Path::to_owned) }
                .into(),
        }
    }
}
