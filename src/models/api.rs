//! The model interface: `fit` writes a folder, and `load` reads it back as a [`Predictor`].

use std::cell::{OnceCell, RefCell};
use std::path::Path;

use anyhow::{Result, bail};
use cb_runtime::kinds::Exported;

use super::footprint::Footprint;
use super::interpreter::Interpreter;
use super::kept_loss::{KeptLoss, LossRange};
use super::parameters::Parameters;
use super::record::{Choices, FitRecord};
use super::search_space::SearchSpace;
use super::sources::Sources;
use crate::config::Document;
use crate::dataset::{ByEntity, Prediction, Sizes, Split, Vectors, Vocabulary, VocabularyPaths};
use crate::features::FeatureMatrix;
use crate::nn::batching::BatchItem;
use crate::nn::pretrained::Checkpoint;
use crate::nn::{KeptEpoch, Monitor, Phase, Runtime, Train};
use crate::rng;

/// A kind of model. The implementing type holds the keys of the `model` section.
pub trait Model {
    /// The version of the files that `fit` writes. Raise it when they or their meaning change,
    /// and add the step to `saved::upgrade`.
    fn format(&self) -> u32 {
        1
    }

    fn needs(&self) -> Needs;

    /// This kind's defaults for the `train` section.
    fn train_defaults(&self) -> Train {
        Train::default()
    }

    /// What `tune` tries.
    fn search_space(&self) -> SearchSpace {
        SearchSpace::default()
    }

    /// Checks constraints between settings. The error is the key at fault and a message.
    fn check(&self) -> Result<(), (&'static str, String)> {
        Ok(())
    }

    /// The keys of the `model` section that cannot change a result.
    fn unkeyed_settings(&self) -> &'static [&'static str] {
        &[]
    }

    /// The files of `fit` that hold learners' answers. A saved model has them only on request.
    fn learner_files(&self) -> &'static [&'static str] {
        &[]
    }

    /// The user's files that the config names. `section` is the `model` section, whose origins
    /// locate relative paths.
    fn sources(&self, _section: &Document) -> Result<Option<Sources>> {
        Ok(None)
    }

    /// The user's interpreter, if the model runs in it. `source_dir` is that of its sources.
    fn interpreter(&self, _source_dir: Option<&Path>) -> Option<Interpreter> {
        None
    }

    /// Trains the user's code on one batch, to find its mistakes before a fit. It is called for a
    /// model that has an interpreter.
    fn smoke_test(&self, _fit: &Fit) -> Result<Option<SmokeTest>> {
        Ok(None)
    }

    /// The peak memory of a fit in bytes, for a model that copies all its training rows.
    fn memory(&self, _rows: usize, _inputs: usize) -> usize {
        0
    }

    /// The sizes of a network that `cb` builds.
    fn footprint(&self) -> Option<Footprint> {
        None
    }

    /// Trains the model, and writes it to `fit.folder`.
    fn fit(&self, fit: &Fit) -> Result<()>;

    /// Reads a fitted model, once for any number of predictions.
    fn load<'a>(&'a self, saved: &'a Saved) -> Result<Box<dyn Predictor + 'a>>;

    /// Reads only what the training loop has trained, if `load` reads more.
    fn load_network<'a>(&'a self, saved: &'a Saved) -> Result<Box<dyn Predictor + 'a>> {
        self.load(saved)
    }

    /// The saved model's value of the loss that `fit` kept, on the same validation rows.
    fn reloaded_loss(&self, fit: &Fit, saved: &Saved, rows: &[usize]) -> Result<LossRange> {
        fit.val_loss(&*self.load_network(saved)?, rows)
    }

    /// The fitted parameters that have a meaning by name, for `cb inspect`.
    fn parameters(&self, _saved: &Saved) -> Result<Parameters> {
        Ok(Parameters::default())
    }

    /// The fitted model as `cb_runtime` runs it, for a kind that the runtime has.
    fn export(&self, _saved: &Saved) -> Result<Exported> {
        bail!("this kind cannot be exported")
    }
}

/// A model after one batch of training.
pub struct SmokeTest {
    pub predictor: Box<dyn Predictor>,
    pub warnings: Vec<String>,
}

/// A loaded model.
pub trait Predictor {
    /// Predicts at least the target rows of `data`, each from its question and earlier rows only.
    fn predict(&self, data: &ModelInput) -> Result<Prediction>;
}

impl<F: Fn(&ModelInput) -> Result<Prediction>> Predictor for F {
    fn predict(&self, data: &ModelInput) -> Result<Prediction> {
        self(data)
    }
}

/// Boxes a closure as a [`Predictor`].
pub fn predictor<'a>(
    predict: impl Fn(&ModelInput) -> Result<Prediction> + 'a,
) -> Box<dyn Predictor + 'a> {
    Box::new(predict)
}

/// How a model is fitted. This decides which inputs the fit gets, and so what is in its cache key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FitMethod {
    /// Reads nothing.
    Untrained,
    /// Reads only the seed.
    SeedOnly,
    /// Reads only the training rows, and is deterministic.
    Statistics,
    /// Reads a sample of the training rows, the seed and the thread count. Runs in a worker.
    Solver,
    /// Like `Solver`, plus the validation rows to choose its number of trees or its penalty.
    ValidatedSolver,
    /// Like `ValidatedSolver`, plus the whole `train` section.
    Network,
    /// Reads all training and validation rows, the seed and the thread count. Runs in a worker.
    Program,
}

impl FitMethod {
    pub fn reads_train(self) -> bool {
        !matches!(self, Self::Untrained | Self::SeedOnly)
    }

    pub fn reads_val(self) -> bool {
        matches!(self, Self::ValidatedSolver | Self::Network | Self::Program)
    }

    pub fn reads_seed(self) -> bool {
        !matches!(self, Self::Untrained | Self::Statistics)
    }

    /// Whether the model runs in a worker process.
    pub fn in_worker(self) -> bool {
        matches!(self, Self::Solver | Self::ValidatedSolver | Self::Network | Self::Program)
    }

    /// Whether a key of the `train` section has any effect.
    pub fn reads_setting(self, key: &str) -> bool {
        match self {
            Self::Untrained | Self::SeedOnly | Self::Statistics => false,
            Self::Solver | Self::ValidatedSolver => matches!(key, "max_rows" | "threads"),
            Self::Network => true,
            Self::Program => key == "threads",
        }
    }
}

/// What a model predicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PredictionTarget {
    /// The learner's answer, on binary or multiple-choice data.
    Answer,
    /// The option that the learner picks. Requires multiple-choice data.
    Choice,
    /// The simulator's true probabilities. Requires simulated data.
    Oracle,
    /// The concept that the image shows. Requires options that are concepts.
    Recognition,
}

/// What a model requires of the data and the pipeline.
#[derive(Clone, Copy, Debug)]
pub struct Needs {
    pub method: FitMethod,
    pub target: PredictionTarget,
    /// Whether it reads the feature matrix.
    pub features: bool,
    /// Whether it reads image features.
    pub images: bool,
    /// Whether it also runs on data that has no image features.
    pub images_optional: bool,
    /// Whether it reads the vectors of items and concepts, from their texts or the user's own.
    pub vectors: bool,
    /// Whether it also runs on data that has none.
    pub vectors_optional: bool,
    /// Whether it reads their display names and texts.
    pub descriptions: bool,
    /// Whether it shares evidence through the members of a set of concepts.
    pub members: bool,
    /// Whether its predictor handles candidates. Otherwise it gets each one as the last row of a
    /// copy of its history.
    pub candidates: bool,
    /// Whether it requires the data to have items.
    pub items: bool,
    /// Whether it requires the data to have times.
    pub time: bool,
    /// Whether it can predict with another `history` than it was trained with.
    pub any_window: bool,
    /// Whether it can start from a saved model's weights.
    pub warm_start: bool,
    /// Whether it calls XGBoost.
    pub xgboost: bool,
    /// Whether it runs in the user's Python, with their PyTorch.
    pub python: bool,
}

impl Needs {
    pub fn runs_user_code(self) -> bool {
        self.python || self.method == FitMethod::Program
    }

    /// Fails if our libtorch lacks the device. The user's PyTorch may have one that ours has not.
    pub fn require_device(self, runtime: Runtime) -> Result<()> {
        if self.python { Ok(()) } else { runtime.require().map(drop) }
    }
}

impl From<FitMethod> for Needs {
    fn from(method: FitMethod) -> Self {
        Self {
            method,
            target: PredictionTarget::Answer,
            features: false,
            images: false,
            images_optional: false,
            vectors: false,
            vectors_optional: false,
            descriptions: false,
            members: false,
            candidates: false,
            items: false,
            time: false,
            any_window: false,
            warm_start: false,
            xgboost: false,
            python: false,
        }
    }
}

/// The subfolder of a model that holds its training vocabulary and, if it reads features, the
/// target statistics. Both are written before `fit` is called.
pub const TRAINING_DIR: &str = "training";

/// A split, aligned to the training vocabulary, with the inputs that the model asked for.
pub struct ModelInput {
    pub split: Split,
    pub vocabulary: VocabularyPaths,
    pub features: Option<FeatureMatrix>,
    /// By item.
    pub images: Option<Vectors>,
    pub vectors: ByEntity<Option<Vectors>>,
}

impl ModelInput {
    /// The inputs of other rows with the same ids.
    pub fn with_rows(&self, features: Option<FeatureMatrix>, split: Split) -> Self {
        let Self { vocabulary, images, vectors, .. } = self;
        let (vocabulary, images, vectors) = (vocabulary.clone(), images.clone(), vectors.clone());
        Self { split, vocabulary, features, images, vectors }
    }
}

/// The arguments of [`Model::fit`].
pub struct Fit<'a> {
    pub model: Box<dyn Model>,
    pub train: Option<ModelInput>,
    pub val: Option<ModelInput>,
    /// The training split's vocabulary.
    pub vocabulary: Option<Vocabulary>,
    /// The pretrained weights that `model.checkpoint` names.
    pub checkpoint: Option<Checkpoint<'a>>,
    /// The folder of the model that `train.init` names.
    pub init: Option<&'a Path>,
    /// In a refit, the choices to repeat. Its validation rows have been trained on.
    pub fixed: Choices,
    /// The folder that the model's [`Sources`] are relative to, if it has any.
    pub source_dir: Option<&'a Path>,
    pub settings: &'a Train,
    pub seed: u64,
    /// The folder to write the model to.
    pub folder: &'a Path,
    /// The epoch to pause after, so that a longer fit can resume from this one.
    pub pause_after: Option<usize>,
    pub monitor: &'a dyn Monitor,
    /// Set by a model that keeps its best epoch or tree. The saved model must reproduce it.
    pub kept: OnceCell<KeptLoss>,
    pub record: RefCell<FitRecord>,
}

impl Fit<'_> {
    /// Calls `body` with what has been saved so far.
    pub fn with_saved<T>(&self, body: impl FnOnce(&Saved) -> Result<T>) -> Result<T> {
        let &Self { folder, source_dir, monitor, .. } = self;
        let scratch = tempfile::tempdir_in(folder)?;
        let (runtime, scratch) = (self.settings.runtime(), scratch.path());
        body(&Saved { folder, runtime, source_dir, scratch, monitor })
    }

    /// Records the epoch that a network with this many parameters has saved.
    pub fn keep(
        &self,
        KeptEpoch { epoch, loss, items }: KeptEpoch<impl BatchItem>,
        parameters: usize,
    ) {
        let mut record = self.record.borrow_mut();
        record.choices.epoch = Some(epoch);
        record.add_parameters(parameters);
        let rows = items.iter().flat_map(|item| item.scored(&self.val().split)).collect();
        self.kept.get_or_init(|| KeptLoss { loss, rows });
    }

    /// A predictor's mean log loss on some validation rows.
    pub fn val_loss(&self, predictor: &dyn Predictor, rows: &[usize]) -> Result<LossRange> {
        let prediction = predictor.predict(self.val())?;
        Ok(LossRange::of(rows.iter().map(|&row| prediction.likelihood(&self.val().split, row))))
    }

    pub fn train(&self) -> &ModelInput {
        self.train.as_ref().expect("the model's `FitMethod` reads training rows")
    }

    pub fn val(&self) -> &ModelInput {
        self.val.as_ref().expect("the model's `FitMethod` reads validation rows")
    }

    pub fn vocabulary(&self) -> &Vocabulary {
        self.vocabulary.as_ref().expect("the model's `FitMethod` reads training rows")
    }

    /// The target rows of `data`, or a seeded sample of `train.max_rows` of them, in order.
    pub fn sample(&self, data: &ModelInput) -> Vec<usize> {
        let (rows, max_rows) = (data.split.targets().collect(), self.settings.max_rows.as_usize());
        rng::sample(rows, max_rows, &mut rng::stream("rows", self.seed))
    }

    /// The training rows in training, and the validation rows otherwise.
    pub fn data(&self, phase: Phase) -> &ModelInput {
        if phase.is_training() { self.train() } else { self.val() }
    }
}

/// The arguments of [`Model::load`].
pub struct Saved<'a> {
    /// The folder that `fit` wrote.
    pub folder: &'a Path,
    pub runtime: Runtime,
    /// The folder of the original [`Sources`]. With `None`, the copies in `folder` are used.
    pub source_dir: Option<&'a Path>,
    /// A folder for temporary files, which the model must remove.
    pub scratch: &'a Path,
    pub monitor: &'a dyn Monitor,
}

impl Saved<'_> {
    /// The sizes of the training vocabulary, for a model that was fitted on training rows.
    pub fn sizes(&self) -> Result<Sizes> {
        Ok(self.vocabulary()?.sizes())
    }

    pub fn vocabulary(&self) -> Result<Vocabulary> {
        Vocabulary::open(&self.folder.join(TRAINING_DIR))
    }
}
