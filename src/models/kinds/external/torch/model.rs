//! The settings of a `torch` model, and how it is fitted and loaded.

use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::columns::BatchEncoder;
use super::harness::Harness;
use super::network::{TorchNetwork, Training, UsedFiles, WEIGHTS_FILE};
use crate::config::{Count, Document};
use crate::models::api::{Fit, FitMethod, Model, Needs, Predictor, Saved, SmokeTest};
use crate::models::interpreter::Interpreter;
use crate::models::registry::register;
use crate::models::sources::Sources;
use crate::models::support::network::trainer;
use crate::models::support::sequence;
use crate::nn::{Monitor, Phase, Train, Trainable, batching};
use crate::rng;

register!("torch" => TorchModel);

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
    /// Files and folders that the module reads, besides those that it imports.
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
        let StartContext { folder, source_dir, train, seed, interactive } = context;
        let (copies, (name, class)) =
            (Sources::in_model(&path::absolute(folder)?)?, self.file_and_class());
        let interpreter = Interpreter::find(self.python.as_deref(), source_dir);
        let harness = Harness::start(&interpreter, interactive)?;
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
        let interactive = monitor.is_interactive();
        let context = StartContext { folder, source_dir, train, seed, interactive };
        self.start(context, BatchEncoder::fit(fit, self.history.0)?)
    }

    /// A file's name among the sources. The copies of a module and of its imports must lie as the
    /// originals do, so their names are either all relative or all absolute.
    fn source_name(&self, file: &Path, source_dir: &Path) -> PathBuf {
        match self.file_and_class().0.is_absolute() {
            true => file.to_owned(),
            false => pathdiff::diff_paths(file, source_dir).expect("both are absolute"),
        }
    }
}

struct StartContext<'a> {
    folder: &'a Path,
    source_dir: Option<&'a Path>,
    train: &'a Train,
    seed: u64,
    interactive: bool,
}

impl Model for TorchModel {
    fn needs(&self) -> Needs {
        let (features, images) = (self.features, self.image_features);
        Needs { features, images, members: true, ..FitMethod::Network.into() }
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
        let [train, val] = [fit.train(), fit.val()].map(|input| network.encoder.data(input));
        let mut training =
            Training { network: &network, train: train?, val: val?, check_imports: &|| Ok(()) };
        let rng = &mut rng::stream("validation batches", 0);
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
        let source_dir = fit.source_dir.expect("it has sources");
        let (UsedFiles { imported, read }, copies) =
            (network.used_files()?, Sources::in_model(fit.folder)?);
        let listed =
            |file: &PathBuf| copies.names.iter().any(|name| source_dir.join(name) == *file);
        warnings.extend(read.iter().filter(|file| !listed(file)).map(|file| {
            let name = file.strip_prefix(source_dir).unwrap_or(file).display();
            format!(
                "the module reads {name}; list it in `model.files`, so that an edit to it reruns \
                 the model and the saved model has a copy"
            )
        }));
        let imports = imported.iter().map(|file| self.source_name(file, source_dir)).collect();
        drop(training);
        Ok(Some(SmokeTest { predictor: Box::new(network), imports, warnings }))
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let network = &self.start_training(fit)?;
        let check_imports =
            &|| require_copies(network, fit.folder, fit.monitor, "list it in `model.files`");
        let [train, val] = [fit.train(), fit.val()].map(|input| network.encoder.data(input));
        let mut training = Training { network, train: train?, val: val?, check_imports };
        trainer(fit).run(&mut training, |phase, rng| {
            batching::histories(&fit.data(phase).split, self.history.0, fit.settings, phase, rng)
        })
    }

    fn load<'a>(&'a self, saved: &'a Saved) -> Result<Box<dyn Predictor + 'a>> {
        let &Saved { folder, runtime, source_dir, monitor, .. } = saved;
        let train =
            &Train { device: runtime.device, threads: Count(runtime.threads), ..Train::default() };
        // Under `cb debug`, the fit has already stopped at every breakpoint.
        let context = StartContext { folder, source_dir, train, seed: 0, interactive: false };
        let network = self.start(context, BatchEncoder::load(folder)?)?;
        if let Some(source_dir) = source_dir {
            Sources::in_model(folder)?.require_unchanged(source_dir)?;
        }
        require_copies(&network, folder, monitor, "restore it from the model's `sources` folder")?;
        let weights = path::absolute(folder.join(WEIGHTS_FILE))?;
        network.harness.call::<()>("load_weights", json!({ "path": weights }))?;
        Ok(Box::new(network))
    }
}

/// Fails unless the model in `folder` has an exact copy of each local file that has been imported.
fn require_copies(
    network: &TorchNetwork,
    folder: &Path,
    monitor: &dyn Monitor,
    advice: &str,
) -> Result<()> {
    // In the foreground no model is kept.
    if monitor.is_interactive() {
        return Ok(());
    }
    let copies = Sources::in_model(folder)?;
    for file in network.used_files()?.imported {
        let content = fs::read(&file)?;
        let is_copy =
            |name: &PathBuf| fs::read(copies.copy_of(name)).is_ok_and(|copy| copy == content);
        ensure!(
            copies.names.iter().any(is_copy),
            "the module imports {}, which differs from the files that the model is keyed by; {advice}",
            file.display()
        );
    }
    Ok(())
}
