//! The inputs and resource estimates shared by the steps that run a model.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::dataset::{ByEntity, Entity, Split, VectorShape, Vectors, VocabularyPaths};
use crate::engine::{Input, Job, Placement, executable, fingerprint, worker_env};
use crate::features::FeatureMatrix;
use crate::models::{ModelInput, ModelSpec};
use crate::native::{LIBTORCH, XGBOOST};
use crate::nn::{Device, Monitor, Runtime};
use crate::observe::Observer;

/// The cached files of a split, and of the inputs that a model needs for it.
#[derive(Clone, Serialize, Deserialize)]
pub struct SplitInputs {
    pub split: Input,
    pub features: Option<Input>,
    pub images: Option<Input>,
    pub vectors: ByEntity<Option<Input>>,
    pub descriptions: Option<Input>,
    pub edges: Option<Input>,
}

impl SplitInputs {
    /// The number of rows, and of inputs per row, including image features.
    pub fn dimensions(&self) -> Result<(usize, usize)> {
        let features = self
            .features
            .as_deref()
            .map(FeatureMatrix::open)
            .transpose()?
            .map_or(0, |matrix| matrix.features.len());
        let image_shape = self.images.as_deref().map(VectorShape::open).transpose()?;
        let image_width = image_shape.map_or(0, |shape| shape.width);
        Ok((Split::open(&self.split)?.rows(), features + image_width))
    }

    /// Opens the split, aligned to the vocabulary in `training_dir` if that exists.
    pub fn open(&self, training_dir: &Path) -> Result<ModelInput> {
        let trained = Some(training_dir.to_owned()).filter(|folder| folder.exists());
        let open =
            |entity, folder: &Input| Vectors::open(folder, entity, &self.split, trained.as_deref());
        Ok(ModelInput {
            images: self.images.as_ref().map(|folder| open(Entity::Item, folder)).transpose()?,
            vectors: self.vectors.try_map(open)?,
            split: match &trained {
                Some(training) => Split::align(&self.split, training),
                None => Split::open(&self.split),
            }?,
            vocabulary: VocabularyPaths {
                split: self.split.to_path_buf(),
                trained,
                descriptions: self.descriptions.as_deref().map(Path::to_owned),
                edges: self.edges.as_deref().map(Path::to_owned),
            },
            features: self.features.as_deref().map(FeatureMatrix::open).transpose()?,
        })
    }
}

/// Forwards a model's progress, logs and checkpoints to its job.
pub struct JobMonitor<'a> {
    pub job: &'a Job<'a>,
    /// The training state to resume from if the job has no checkpoint of its own.
    pub initial_state: &'a dyn Fn() -> Option<Vec<u8>>,
}

impl<'a> JobMonitor<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        Self { job, initial_state: &|| None }
    }
}

impl Monitor for JobMonitor<'_> {
    fn progress(&self, done: usize, total: usize) {
        self.job.progress(done, total);
    }

    fn log(&self, line: String) {
        self.job.log(line);
    }

    fn log_metric(&self, name: &str, step: usize, value: f64) {
        self.job.log_metric(name, step, value);
    }

    fn observer(&self) -> Option<&Observer> {
        Some(&self.job.observer)
    }

    fn measure(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.job.restart_cpu_clock();
        work().inspect(|()| self.job.stop_cpu_clock())
    }

    fn parallelism(&self) -> usize {
        self.job.parallelism()
    }

    fn resume(&self) -> Option<Vec<u8>> {
        self.job.resume().or_else(self.initial_state)
    }

    fn checkpoint(&self, state: &dyn Fn() -> Result<Vec<u8>>) -> Result<()> {
        self.job.checkpoint(state)
    }
}

fn in_worker(spec: &ModelSpec) -> bool {
    spec.build().is_ok_and(|model| model.needs().method.in_worker())
}

fn uses_xgboost(spec: &ModelSpec) -> bool {
    spec.build().is_ok_and(|model| model.needs().xgboost)
}

/// The code fingerprints for a step in `module` that runs this model.
pub fn code(module: &str, spec: &ModelSpec) -> Vec<&'static str> {
    let model_code = spec.kind().map(|kind| kind.module.map_or_else(executable, fingerprint));
    [fingerprint(module)]
        .into_iter()
        .chain(model_code)
        .chain(in_worker(spec).then(|| [&LIBTORCH.id, worker_env::code()]).into_iter().flatten())
        .chain(uses_xgboost(spec).then(|| XGBOOST.id.as_str()))
        .collect()
}

/// The base memory of any model in bytes: a worker's libraries and batches, plus row indices.
pub fn memory(spec: &ModelSpec, rows: usize) -> u64 {
    u64::from(in_worker(spec)) * (768 << 20) + 48 * rows as u64
}

pub fn placement(spec: &ModelSpec, runtime: Runtime) -> Placement {
    // A unit-test binary cannot be started as `cb worker`.
    if in_worker(spec) && !cfg!(test) {
        Placement::Worker { threads: runtime.threads, gpu: runtime.device == Device::Cuda }
    } else {
        Placement::Inline
    }
}

/// The methods of `Step` that follow from its fields `model`, a `TrainedModel`, and `rows`.
macro_rules! runs_trained_model {
    () => {
        fn code(&self) -> Vec<&'static str> {
            $crate::steps::inputs::code(module_path!(), &self.model.spec)
        }

        fn placement(&self) -> $crate::engine::Placement {
            $crate::steps::inputs::placement(&self.model.spec, self.model.runtime)
        }

        fn memory(&self) -> u64 {
            let (rows, _) = self.rows.dimensions().unwrap_or_default();
            $crate::steps::inputs::memory(&self.model.spec, rows)
        }

        fn working_dir(&self) -> Option<&std::path::Path> {
            self.model.source_dir()
        }
    };
}
pub(super) use runs_trained_model;
