//! What the steps that run a model have in common.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::dataset::{ImageFeatures, Prediction, Split, VocabularyPaths};
use crate::engine::{Input, Job, Placement, Unkeyed, executable, fingerprint};
use crate::features::FeatureMatrix;
use crate::models::{ModelInput, ModelSpec, Saved, TRAINING_DIR};
use crate::nn::{LIBTORCH, Monitor, Runtime};

/// A split, with what a model needs beside it.
#[derive(Clone, Serialize, Deserialize)]
pub struct SplitInputs {
    pub split: Input,
    pub features: Option<Input>,
    pub images: Option<Input>,
    pub common_names: Option<Input>,
}

impl SplitInputs {
    /// The number of rows, and of features and photo features in each.
    pub fn extent(&self) -> Result<(usize, usize)> {
        let features = self
            .features
            .as_deref()
            .map(FeatureMatrix::open)
            .transpose()?
            .map_or(0, |matrix| matrix.features.len());
        let photo = self
            .images
            .as_deref()
            .map(ImageFeatures::open)
            .transpose()?
            .map_or(0, |images| images.shape.width);
        Ok((Split::open(&self.split)?.rows(), features + photo))
    }

    /// Opens them with the ids of the vocabulary in `training`, if there is one.
    pub fn open(&self, training: &Path) -> Result<ModelInput> {
        let trained = Some(training.to_owned()).filter(|folder| folder.exists());
        Ok(ModelInput {
            split: match &trained {
                Some(training) => Split::align(&self.split, training),
                None => Split::open(&self.split),
            }?,
            naming: VocabularyPaths {
                split: self.split.to_path_buf(),
                trained,
                common: self.common_names.as_deref().map(Path::to_owned),
            },
            features: self.features.as_deref().map(FeatureMatrix::open).transpose()?,
            images: self.images.as_deref().map(ImageFeatures::open).transpose()?,
        })
    }
}

/// A fitted model, ready to predict.
#[derive(Clone, Serialize, Deserialize)]
pub struct FittedModel {
    pub spec: ModelSpec,
    pub folder: Input,
    pub runtime: Runtime,
    /// Where the user's own files are, of which the folder has a copy.
    pub source_dir: Unkeyed<Option<PathBuf>>,
}

impl FittedModel {
    pub fn training(&self) -> PathBuf {
        self.folder.join(TRAINING_DIR)
    }

    pub fn predict(&self, data: &ModelInput, job: &Job) -> Result<Prediction> {
        self.runtime.require()?;
        let saved = Saved {
            folder: &self.folder,
            runtime: self.runtime,
            source_dir: self.source_dir.value.as_deref(),
            scratch: job.out,
            monitor: &Watch { job, fallback: &|| None },
        };
        let prediction = self.spec.build()?.predict(&saved, data)?;
        prediction.validate(&data.split)?;
        Ok(prediction)
    }
}

/// A job, as a model sees it.
pub struct Watch<'a> {
    pub job: &'a Job<'a>,
    /// The state to go on from where the job has no checkpoint.
    pub fallback: &'a dyn Fn() -> Option<Vec<u8>>,
}

impl Monitor for Watch<'_> {
    fn progress(&self, done: usize, total: usize) {
        self.job.progress(done, total);
    }

    fn log(&self, line: String) {
        self.job.note(line);
    }

    fn log_metric(&self, name: &str, step: usize, value: f64) {
        self.job.measure(name, step, value);
    }

    fn resume(&self) -> Option<Vec<u8>> {
        self.job.resume().or_else(self.fallback)
    }

    fn checkpoint(&self, state: &dyn Fn() -> Result<Vec<u8>>) -> Result<()> {
        self.job.checkpoint(state)
    }
}

fn in_worker(spec: &ModelSpec) -> bool {
    spec.build().is_ok_and(|model| model.needs().method.in_worker())
}

/// The code of a step in `module` that runs this model.
pub fn code(module: &str, spec: &ModelSpec) -> Vec<&'static str> {
    let own = spec.kind().map(|kind| kind.module.map_or_else(executable, fingerprint));
    [fingerprint(module)]
        .into_iter()
        .chain(own)
        .chain(in_worker(spec).then_some(LIBTORCH))
        .collect()
}

/// The bytes that running any model takes: a worker's libraries and batches, and lists of rows.
pub fn memory(spec: &ModelSpec, rows: usize) -> u64 {
    u64::from(in_worker(spec)) * (768 << 20) + 48 * rows as u64
}

pub fn placement(spec: &ModelSpec, runtime: Runtime) -> Placement {
    // A unit-test binary cannot be started as `cb worker`.
    if in_worker(spec) && !cfg!(test) {
        Placement::Worker { threads: runtime.threads }
    } else {
        Placement::Inline
    }
}
