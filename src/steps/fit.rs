//! Trains a model into a folder that is complete without the cache.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::inputs::{self, SplitInputs, Watch};
use crate::dataset::Vocabulary;
use crate::engine::{Input, Job, Placement, Step, Unkeyed};
use crate::features::TargetStats;
use crate::models::manifest::{ModelManifest, TrainLearners};
use crate::models::{self, ModelSpec, Sources, TRAINING_DIR};
use crate::nn::pretrained::Checkpoint;
use crate::nn::{TRAINER_STATE_FILE, Train, Trainer};

/// Whatever the model does not read is left out, or at its default.
#[derive(Serialize, Deserialize)]
pub struct FitModel {
    pub model: ModelSpec,
    pub settings: Train,
    pub seed: u64,
    pub train: Option<SplitInputs>,
    pub val: Option<SplitInputs>,
    pub target_stats: Option<Input>,
    /// Its config and its weights.
    pub checkpoint: Option<[Input; 2]>,
    pub sources: Option<SourceInputs>,
    /// Whether a longer training may go on from this one.
    pub resumable: bool,
    /// Going on from a pause saves time, and changes no bit.
    pub resume_from: Unkeyed<Option<ResumePoint>>,
}

/// A fit that paused, and the time that it took.
#[derive(Serialize, Deserialize)]
pub struct ResumePoint {
    pub model: PathBuf,
    pub seconds: f64,
}

/// The user's own files, by their paths from `home`.
#[derive(Serialize, Deserialize)]
pub struct SourceInputs {
    pub source_dir: Unkeyed<PathBuf>,
    pub files: BTreeMap<PathBuf, Input>,
}

impl SourceInputs {
    /// Copies them into the model, which has to get what the key says.
    fn keep(&self, job: &Job) -> Result<()> {
        let names = self.files.keys().cloned().collect();
        let kept = Sources { source_dir: self.source_dir.value.clone(), names }.keep(job.out)?;
        for (name, input) in &self.files {
            let same = input.matches(&kept.copy_of(name))?;
            ensure!(same, "{} changed during this run; start it again", name.display());
        }
        Ok(())
    }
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
            rows.as_ref().and_then(|rows| rows.extent().ok()).unwrap_or_default()
        };
        let ((train, inputs), (val, _)) = (rows(&self.train), rows(&self.val));
        let most = self.settings.max_rows.as_usize();
        let own = self
            .model
            .build()
            .map_or(0, |model| model.memory(train.min(most) + val.min(most), inputs));
        inputs::memory(&self.model, train + val) + own as u64
    }

    fn run(&self, job: &Job) -> Result<()> {
        let training = job.out.join(TRAINING_DIR);
        let vocabulary =
            self.train.as_ref().map(|train| Vocabulary::open(&train.split)).transpose()?;
        if let Some(vocabulary) = &vocabulary {
            vocabulary.save(&training)?;
        }
        if let Some(target_stats) = &self.target_stats {
            TargetStats::open(target_stats)?.save(&training)?;
        }
        self.sources.iter().try_for_each(|sources| sources.keep(job))?;
        self.settings.runtime().require()?;
        let from_pause = || {
            let ResumePoint { model, seconds } = self.resume_from.value.as_ref()?;
            fs::read(model.join(TRAINER_STATE_FILE)).ok().inspect(|_| job.inherit_seconds(*seconds))
        };
        let fit = models::Fit {
            source_dir: self.sources.as_ref().map(|sources| sources.source_dir.value.as_path()),
            train: self.train.as_ref().map(|rows| rows.open(&training)).transpose()?,
            val: self.val.as_ref().map(|rows| rows.open(&training)).transpose()?,
            vocabulary,
            checkpoint: self
                .checkpoint
                .as_ref()
                .map(|[config, weights]| Checkpoint { config, weights }),
            trainer: Trainer {
                settings: &self.settings,
                seed: self.seed,
                folder: job.out,
                keep_state: self.resumable,
                monitor: &Watch { job, fallback: &from_pause },
            },
        };
        self.model.build()?.fit(&fit)?;
        let train = fit.train.map(|train| train.split);
        train.iter().try_for_each(|train| TrainLearners::save(train, job.out))?;
        ModelManifest::write(
            self.model.clone(),
            train.is_some_and(|train| !train.columns.truth.is_empty()),
            job.out,
        )
    }
}
