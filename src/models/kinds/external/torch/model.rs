//! The settings of a `torch` model, and how it is fitted and loaded.

use std::iter::zip;
use std::path::{self, Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::columns::BatchEncoder;
use super::harness::Harness;
use super::network::{TorchNetwork, Training, WEIGHTS_FILE};
use super::python::{Purpose, Python};
use crate::config::{Count, Document, Limit, NonNegative};
use crate::json;
use crate::models::api::{Fit, FitMethod, Model, Needs, Predictor, Saved, SmokeTest};
use crate::models::interpreter::Interpreter;
use crate::models::kept_loss::LossRange;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::sources::Sources;
use crate::models::support::network::trainer;
use crate::models::support::sequence;
use crate::nn::batching::{self, MiniBatch, Window, WindowShape};
use crate::nn::{Monitor, Phase, Train, Trainable, TrainingStep, epoch_rng, validation_rng};
use crate::rng::Rng;

register!("torch" => TorchModel);

/// The seed that the module was built with, which repeats what its constructor draws.
pub(super) const SEED_FILE: &str = "seed.json";
/// What its constructor and its `setup` have set, and a `state_dict` leaves out.
const ATTRIBUTES_FILE: &str = "attributes.pt";

/// Your own PyTorch module, trained as a built-in network is.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TorchModel {
    /// `FILE.py:CLASS`, with the file relative to the one that names it.
    module: String,
    /// The class's keyword arguments, which follow `sizes`.
    #[serde(default)]
    params: Map<String, Value>,
    /// An interpreter with PyTorch and NumPy. Unless set, `CB_PYTHON`, or the one that `cb` was
    /// installed into, or `python3`.
    python: Option<PathBuf>,
    /// The window length, in answers.
    #[serde(default = "default_history")]
    pub history: Count,
    /// Files and folders to key the model by and save with it, besides those that it is seen to read.
    #[serde(default)]
    files: Vec<String>,
    /// Whether batches have `features`.
    #[serde(default)]
    features: bool,
    /// Whether batches have `image_features`.
    #[serde(default)]
    image_features: bool,
}

fn default_history() -> Count {
    Count(200)
}

impl TorchModel {
    fn file_and_class(&self) -> (&Path, &str) {
        let (file, class) = self.module.rsplit_once(':').unwrap_or_default();
        (Path::new(file), class)
    }

    /// What builds the module from the originals in `source_dir`, or else from the copies in `folder`.
    pub fn module_spec(
        &self,
        folder: &Path,
        source_dir: Option<&Path>,
        encoder: &BatchEncoder,
        seed: u64,
    ) -> Result<Value> {
        let (copies, (name, class)) =
            (Sources::in_model(&path::absolute(folder)?)?, self.file_and_class());
        Ok(json!({
            "folder": source_dir.unwrap_or(&copies.source_dir),
            "file": source_dir.map_or_else(|| copies.copy_of(name), |folder| folder.join(name)),
            "name": class,
            "params": self.params,
            "sizes": encoder.named_sizes(folder)?,
            "seed": seed,
        }))
    }

    fn start(&self, context: StartContext, encoder: BatchEncoder) -> Result<TorchNetwork> {
        let StartContext { folder, source_dir, train, seed, monitor, purpose } = context;
        let interpreter = Interpreter::find(self.python.as_deref(), source_dir);
        let (device, observer) = (train.device, monitor.observer());
        let harness = Harness::start(&Python { interpreter, device, observer, purpose })?;
        let module = self.module_spec(folder, source_dir, &encoder, seed)?;
        harness.call::<()>("start", json!({ "module": module, "train": train }))?;
        Ok(TorchNetwork::new(harness, encoder, self.history.0))
    }

    /// Builds the module, and lets it set itself up on batches that have each training row once.
    fn start_training(&self, fit: &Fit) -> Result<TorchNetwork> {
        let &Fit { folder, source_dir, settings: train, seed, monitor, .. } = fit;
        let purpose = monitor.observer().map_or(Purpose::Debugging, |_| Purpose::Training);
        let context = StartContext { folder, source_dir, train, seed, monitor, purpose };
        let steps = (1..=train.epochs.0)
            .map(|epoch| self.batches(fit, Phase::Training, &mut epoch_rng(seed, epoch)).len());
        // Only a sample of the rows gives the epochs different lengths.
        let steps = match train.max_rows {
            Limit::All => train.epochs.0 * steps.take(1).sum::<usize>(),
            _ => steps.sum(),
        };
        let network = self.start(context, BatchEncoder::fit(fit, self.history.0, steps)?)?;
        json::write(&folder.join(SEED_FILE), &seed)?;

        let (data, once) =
            (network.encoder.data(fit.train())?, Train { overlap: false, ..train.clone() });
        let rng = &mut validation_rng();
        let batches = batching::histories(
            data.split,
            WindowShape::overlapping_by_half(self.history.0),
            &once,
            Phase::Training,
            rng,
        );
        let arguments = json!({ "path": path::absolute(folder.join(ATTRIBUTES_FILE))? });
        network.call_with_batches("set_up", arguments, &data, &batches)?;
        if let Some(init) = fit.init {
            let names =
                zip(BatchEncoder::load(init)?.row_names(init)?, network.encoder.row_names(folder)?);
            let names =
                Value::from_iter(names.map(|((size, old), (_, new))| (size, json!([old, new]))));
            let arguments =
                json!({ "path": path::absolute(init.join(WEIGHTS_FILE))?, "names": names });
            network.call_with_batches("warm_start", arguments, &data, &batches)?;
        }
        drop(data);
        Ok(network)
    }

    /// Builds the module as it was built for training, and gives it the saved values.
    fn restore(&self, saved: &Saved) -> Result<TorchNetwork> {
        let &Saved { folder, runtime, source_dir, monitor, .. } = saved;
        let train =
            &Train { device: runtime.device, threads: Count(runtime.threads), ..Train::default() };
        let (seed, purpose) = (json::read(&folder.join(SEED_FILE))?, Purpose::Prediction);
        let context = StartContext { folder, source_dir, train, seed, monitor, purpose };
        let network = self.start(context, BatchEncoder::load(folder)?)?;
        if let Some(source_dir) = source_dir {
            Sources::in_model(folder)?.require_unchanged(source_dir)?;
        }
        network.harness.call_with_path("restore", folder)?;
        Ok(network)
    }

    fn batches(&self, fit: &Fit, phase: Phase, rng: &mut Rng) -> Vec<MiniBatch<Window>> {
        batching::histories(
            &fit.data(phase).split,
            WindowShape::overlapping_by_half(self.history.0),
            fit.settings,
            phase,
            rng,
        )
    }
}

struct StartContext<'a> {
    folder: &'a Path,
    source_dir: Option<&'a Path>,
    train: &'a Train,
    seed: u64,
    monitor: &'a dyn Monitor,
    purpose: Purpose,
}

impl Model for TorchModel {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::training()
    }

    fn format(&self) -> u32 {
        2
    }

    fn needs(&self) -> Needs {
        let (features, images) = (self.features, self.image_features);
        Needs {
            features,
            images,
            vectors: true,
            vectors_optional: true,
            members: true,
            any_window: true,
            warm_start: true,
            python: true,
            ..FitMethod::Network.into()
        }
    }

    /// Nothing is known of the scale of a module's loss.
    fn train_defaults(&self) -> Train {
        Train { min_delta: NonNegative(0.0), ..Train::default() }
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        let (file, class) = self.file_and_class();
        if file.extension().is_none_or(|end| end != "py") || class.is_empty() {
            return Err(("module", "expected FILE.py:CLASS, as in \"gru.py:Net\"".into()));
        }
        sequence::check_history(self.history.0)
    }

    fn sources(&self, section: &Document) -> Result<Option<Sources>> {
        let (module, python) = (section.get("module"), section.get("python"));
        let mut sources = Sources::relative_to(&module)?;
        let (name, folder) = (self.file_and_class().0, module.origin().folder());
        let problem = format!("{} does not exist", folder.join(name).display());
        module.require(sources.source_dir.join(name).is_file(), problem)?;
        sources.names.insert(name.to_owned());
        for (_, file) in section.get("files").entries() {
            sources.add(&file)?;
        }
        python.require(
            !self.python.as_deref().is_some_and(Interpreter::is_relative)
                || Sources::relative_to(&python)?.source_dir == sources.source_dir,
            "a relative path has to be named from the same folder as `module`; make it absolute",
        )?;
        Ok(Some(sources))
    }

    fn interpreter(&self, source_dir: Option<&Path>) -> Option<Interpreter> {
        Some(Interpreter::find(self.python.as_deref(), source_dir))
    }

    fn smoke_test(&self, fit: &Fit) -> Result<Option<SmokeTest>> {
        let network = self.start_training(fit)?;
        let mut training = Training::new(&network, fit)?;
        let rng = &mut validation_rng();
        let [train, val] = [&training.train, &training.val].map(|data| {
            batching::histories(
                data.split,
                WindowShape::overlapping_by_half(self.history.0),
                fit.settings,
                Phase::Evaluation,
                rng,
            )
        });
        let step = TrainingStep { items: &train[0].items, seed: 0, lr_factor: 1.0 };
        training.steps(&[step], train[0].rows as f64)?;
        training.validation_loss(&val[..1])?;

        let mut warnings = Vec::new();
        if network.outputs(&training.val, &val[0].items)?.probabilities {
            warnings.push(
                "`forward` seems to return probabilities, which would be read as logits; remove \
                 its last sigmoid or softmax"
                    .to_owned(),
            );
        }
        drop(training);
        Ok(Some(SmokeTest { predictor: Box::new(network), warnings }))
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let network = &self.start_training(fit)?;
        let mut training = Training::new(network, fit)?;
        let kept = trainer(fit).run(&mut training, |phase, rng| self.batches(fit, phase, rng))?;
        fit.keep(kept, network.harness.call("count_parameters", json!({}))?);
        Ok(())
    }

    fn load<'a>(&'a self, saved: &'a Saved) -> Result<Box<dyn Predictor + 'a>> {
        Ok(Box::new(self.restore(saved)?))
    }

    /// On the batches of training. A module whose outputs depend on its batch is the audit's to explain.
    fn reloaded_loss(&self, fit: &Fit, saved: &Saved, rows: &[usize]) -> Result<LossRange> {
        let batches = self.batches(fit, Phase::Evaluation, &mut validation_rng());
        let total = Training::new(&self.restore(saved)?, fit)?.validation_loss(&batches)?;
        Ok(LossRange::exactly(total / rows.len() as f64))
    }
}
