//! The settings of a `torch` model, and how it is fitted and loaded.

use std::path::{self, Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::columns::BatchEncoder;
use super::harness::Harness;
use super::network::{TorchNetwork, Training, WEIGHTS_FILE};
use crate::config::{Count, Document};
use crate::json;
use crate::models::api::{Fit, FitMethod, Model, Needs, Predictor, Saved, SmokeTest};
use crate::models::interpreter::Interpreter;
use crate::models::kept_loss::LossRange;
use crate::models::registry::register;
use crate::models::sources::Sources;
use crate::models::support::network::trainer;
use crate::models::support::sequence;
use crate::nn::batching::{self, MiniBatch, Window};
use crate::nn::{Monitor, Phase, Train, Trainable, validation_rng};
use crate::rng::Rng;

register!("torch" => TorchModel);

/// The seed that the module was built with, which repeats what its constructor draws.
const SEED_FILE: &str = "seed.json";
/// The tensors that its constructor set as plain attributes, if any. A `state_dict` leaves them out.
const ATTRIBUTES_FILE: &str = "attributes.pt";

/// Your own PyTorch module, trained as a built-in network is.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TorchModel {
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
    history: Count,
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

    /// Builds the module from the originals in `source_dir`, or else from the copies in `folder`.
    fn start(&self, context: StartContext, encoder: BatchEncoder) -> Result<TorchNetwork> {
        let StartContext { folder, source_dir, train, seed, monitor, interactive } = context;
        let (copies, (name, class)) =
            (Sources::in_model(&path::absolute(folder)?)?, self.file_and_class());
        let interpreter = Interpreter::find(self.python.as_deref(), source_dir);
        let harness = Harness::start(&interpreter, train.device, monitor.observer(), interactive)?;
        let arguments = json!({
            "folder": source_dir.unwrap_or(&copies.source_dir),
            "file": source_dir.map_or_else(|| copies.copy_of(name), |folder| folder.join(name)),
            "name": class,
            "params": self.params,
            "sizes": encoder.sizes,
            "train": train,
            "seed": seed,
        });
        harness.call::<()>("start", arguments)?;
        Ok(TorchNetwork::new(harness, encoder))
    }

    fn start_training(&self, fit: &Fit) -> Result<TorchNetwork> {
        let &Fit { folder, source_dir, settings: train, seed, monitor, .. } = fit;
        let interactive = monitor.observer().is_none();
        let context = StartContext { folder, source_dir, train, seed, monitor, interactive };
        self.start(context, BatchEncoder::fit(fit, self.history.0)?)
    }

    /// Builds the module as it was built for training, and gives it the saved values.
    fn restore(&self, saved: &Saved) -> Result<TorchNetwork> {
        let &Saved { folder, runtime, source_dir, monitor, .. } = saved;
        let train =
            &Train { device: runtime.device, threads: Count(runtime.threads), ..Train::default() };
        let seed = json::read(&folder.join(SEED_FILE))?;
        // Under `cb debug`, the fit has already stopped at every breakpoint.
        let context = StartContext { folder, source_dir, train, seed, monitor, interactive: false };
        let network = self.start(context, BatchEncoder::load(folder)?)?;
        if let Some(source_dir) = source_dir {
            Sources::in_model(folder)?.require_unchanged(source_dir)?;
        }
        if folder.join(ATTRIBUTES_FILE).exists() {
            network.harness.call_with_path("load_attributes", &folder.join(ATTRIBUTES_FILE))?;
        }
        network.harness.call_with_path("load_weights", &folder.join(WEIGHTS_FILE))?;
        Ok(network)
    }

    fn batches(&self, fit: &Fit, phase: Phase, rng: &mut Rng) -> Vec<MiniBatch<Window>> {
        batching::histories(&fit.data(phase).split, self.history.0, fit.settings, phase, rng)
    }
}

struct StartContext<'a> {
    folder: &'a Path,
    source_dir: Option<&'a Path>,
    train: &'a Train,
    seed: u64,
    monitor: &'a dyn Monitor,
    interactive: bool,
}

impl Model for TorchModel {
    fn format(&self) -> u32 {
        2
    }

    fn needs(&self) -> Needs {
        let (features, images) = (self.features, self.image_features);
        Needs { features, images, members: true, python: true, ..FitMethod::Network.into() }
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
            batching::histories(data.split, self.history.0, fit.settings, Phase::Evaluation, rng)
        });
        training.steps(&[(&train[0].items, 0)], train[0].rows as f64)?;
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
        json::write(&fit.folder.join(SEED_FILE), &fit.seed)?;
        network.harness.call_with_path("save_attributes", &fit.folder.join(ATTRIBUTES_FILE))?;
        let mut training = Training::new(network, fit)?;
        let kept = trainer(fit).run(&mut training, |phase, rng| self.batches(fit, phase, rng))?;
        fit.keep(kept);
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
