//! What a model is: its settings, a `fit` that writes a folder, and a `predict` that reads it.

use std::path::Path;

use anyhow::Result;

use super::sources::Sources;
use crate::config::Document;
use crate::dataset::{ImageFeatures, Prediction, Split, Vocabulary, VocabularyPaths};
use crate::features::FeatureMatrix;
use crate::nn::pretrained::Checkpoint;
use crate::nn::{Monitor, Phase, Runtime, Train, Trainer};

pub trait Model {
    fn needs(&self) -> Needs;

    /// This kind's defaults for the `train` section.
    fn training(&self) -> Train {
        Train::default()
    }

    /// What is wrong with settings that are each in range, if anything: a key, and the problem.
    fn check(&self) -> Result<(), (&'static str, String)> {
        Ok(())
    }

    /// The user's own files that it reads, by its settings as they were `written`.
    fn sources(&self, _written: &Document) -> Result<Option<Sources>> {
        Ok(None)
    }

    /// The bytes that a fit on so many rows and inputs holds, where it copies them all.
    fn memory(&self, _rows: usize, _inputs: usize) -> usize {
        0
    }

    fn fit(&self, fit: &Fit) -> Result<()>;

    /// Predicts at least the target rows of `data`, each from its question and earlier rows alone.
    fn predict(&self, saved: &Saved, data: &ModelInput) -> Result<Prediction>;
}

/// What a fit depends on. Its key holds no more, so that nothing else makes it run again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FitMethod {
    Untrained,
    /// The seed alone.
    SeedOnly,
    /// The training rows alone.
    Statistics,
    /// A sample of the training rows, the seed and the threads, in a worker process.
    Solver,
    /// As a solver, and the validation rows to stop by.
    Boosting,
    /// All that, and the whole `train` section.
    Network,
    /// All training and validation rows, the seed and the threads, in a worker process.
    Program,
}

impl FitMethod {
    pub fn reads_train(self) -> bool {
        !matches!(self, Self::Untrained | Self::SeedOnly)
    }

    pub fn reads_val(self) -> bool {
        matches!(self, Self::Boosting | Self::Network | Self::Program)
    }

    pub fn reads_seed(self) -> bool {
        !matches!(self, Self::Untrained | Self::Statistics)
    }

    pub fn in_worker(self) -> bool {
        matches!(self, Self::Solver | Self::Boosting | Self::Network | Self::Program)
    }

    /// Whether a key of the `train` section has any effect.
    pub fn reads_setting(self, key: &str) -> bool {
        match self {
            Self::Untrained | Self::SeedOnly | Self::Statistics => false,
            Self::Solver | Self::Boosting => matches!(key, "max_rows" | "threads"),
            Self::Network => true,
            Self::Program => key == "threads",
        }
    }
}

/// What a model predicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PredictionTarget {
    /// The learner's answer, as far as the data has it.
    Answer,
    /// The option that the learner picks, which the data must have.
    Choice,
    /// The same as the simulator did, from its record.
    Oracle,
    /// The species in the photo, among options that are species.
    Recognition,
}

#[derive(Clone, Copy, Debug)]
pub struct Needs {
    pub method: FitMethod,
    pub target: PredictionTarget,
    pub features: bool,
    pub images: bool,
    /// Whether it does without photos where the data has none.
    pub images_optional: bool,
    /// Whether it puts rows into words, with their species' common names.
    pub common_names: bool,
}

impl From<FitMethod> for Needs {
    fn from(method: FitMethod) -> Self {
        Self {
            method,
            target: PredictionTarget::Answer,
            features: false,
            images: false,
            images_optional: false,
            common_names: false,
        }
    }
}

/// The subfolder of a model that holds its training vocabulary and, if it reads features, the
/// population's tallies. They are there before its `fit` begins.
pub const TRAINING_DIR: &str = "training";

/// A split with the training split's ids, and what the model needs beside it.
pub struct ModelInput {
    pub split: Split,
    pub naming: VocabularyPaths,
    pub features: Option<FeatureMatrix>,
    pub images: Option<ImageFeatures>,
}

pub struct Fit<'a> {
    pub train: Option<ModelInput>,
    pub val: Option<ModelInput>,
    /// The names behind the training split's ids.
    pub vocabulary: Option<Vocabulary>,
    /// What `model.checkpoint` names, for a model that has that key.
    pub checkpoint: Option<Checkpoint<'a>>,
    /// Where its [`Sources`] are, if it has any.
    pub source_dir: Option<&'a Path>,
    /// The settings, the seed and the folder to write, for networks and others alike.
    pub trainer: Trainer<'a>,
}

impl Fit<'_> {
    pub fn train(&self) -> &ModelInput {
        self.train.as_ref().expect("the model's `Learning` reads training rows")
    }

    pub fn val(&self) -> &ModelInput {
        self.val.as_ref().expect("the model's `Learning` reads validation rows")
    }

    pub fn vocabulary(&self) -> &Vocabulary {
        self.vocabulary.as_ref().expect("the model's `Learning` reads training rows")
    }

    /// The training rows in training, and the validation rows otherwise.
    pub fn data(&self, phase: Phase) -> &ModelInput {
        if phase.is_training() { self.train() } else { self.val() }
    }

    pub fn folder(&self) -> &Path {
        self.trainer.folder
    }
}

/// A fitted model's folder, and where to compute with it.
pub struct Saved<'a> {
    pub folder: &'a Path,
    pub runtime: Runtime,
    /// Where its [`Sources`] are, unless only the copies in the folder are left.
    pub source_dir: Option<&'a Path>,
    /// A folder for temporary files, which have to be gone afterwards.
    pub scratch: &'a Path,
    pub monitor: &'a dyn Monitor,
}
