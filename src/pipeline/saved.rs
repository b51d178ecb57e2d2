//! A model's folder outside the cache.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::task::Trained;
use crate::dataset::Split;
use crate::engine::Engine;
use crate::error::{bad_input, require};
use crate::experiment::{Experiment, Plan};
use crate::models::manifest::{ModelManifest, TrainLearners};
use crate::models::{FitMethod, ModelSpec, TRAINING_DIR};
use crate::nn::{Device, Runtime};
use crate::steps::inputs::FittedModel;

/// The `data` settings that the training data was read with.
pub const READING: &str = "reading.json";
/// A copy of the taxonomy that it was read with, if any.
pub const TAXONOMY: &str = "taxonomy.csv";

pub struct SavedModel {
    pub folder: PathBuf,
    pub spec: ModelSpec,
    pub simulated: bool,
}

impl SavedModel {
    /// Opens the model in `folder`, or the only one below it.
    pub fn open(folder: &Path) -> Result<Self> {
        let found = models_below(folder, 3);
        let [folder] = found.as_slice() else {
            require!(
                !found.is_empty(),
                "there is no saved model ({}) in {}",
                ModelManifest::FILE,
                folder.display()
            );
            let list: Vec<String> = found.iter().map(|model| model.display().to_string()).collect();
            return Err(bad_input!(
                "{} holds several models; name one:\n  {}",
                folder.display(),
                list.join("\n  ")
            ));
        };
        let ModelManifest { model, simulated, .. } = ModelManifest::read(folder)?;
        require!(
            crate::models::llm::settings(&model)?.is_none(),
            "{} holds only an LLM's settings; give them to `cb run`, with its limits on spending",
            folder.display()
        );
        Ok(Self { folder: folder.clone(), spec: model, simulated })
    }

    /// Makes the experiment's runs describe this model: its settings, and one seed.
    pub fn stand_in(&self, experiment: &mut Experiment) -> Result<()> {
        for run in &mut experiment.runs {
            let Plan::Single(config) = &mut run.plan else { continue };
            let problem =
                format!("the model in {} is of kind `{}`", self.folder.display(), self.spec.kind);
            config
                .source
                .descend(["model", "kind"])
                .require(config.model.kind == self.spec.kind, problem)?;
            for (key, written) in config.source.get("model").entries() {
                if let Some((own, saved)) =
                    config.model.settings.get(&key).zip(self.spec.settings.get(&key))
                {
                    written.require(
                        own == saved,
                        format!("the model in {} has {saved}", self.folder.display()),
                    )?;
                }
            }
            let one_fold = config.data.chosen_folds().len() == 1;
            config
                .source
                .descend(["data", "fold"])
                .require(one_fold, "one model was trained on one fold; name that one")?;
            (config.model, config.needs) = (self.spec.clone(), self.spec.build()?.needs());
            config.seeds.truncate(1);
        }
        Ok(())
    }

    /// A warning, if the model seems to have been trained on some of these test rows.
    pub(super) fn overlap(&self, test: &Split) -> Result<Option<String>> {
        let learners = TrainLearners::open(&self.folder)?.overlap(test);
        Ok((learners > 0).then(|| {
            format!(
                "{learners} test learners have the names of learners that the model was trained on"
            )
        }))
    }

    pub(super) fn as_trained(
        &self,
        engine: &Engine,
        device: Device,
        threads: usize,
    ) -> Result<Trained> {
        let needs = self.spec.build()?.needs();
        let is_network = needs.method == FitMethod::Network;
        let runtime = Runtime { device: if is_network { device } else { Device::Cpu }, threads };
        let folder = engine.input(&std::path::absolute(&self.folder)?)?;
        Ok(Trained {
            model: FittedModel {
                spec: self.spec.clone(),
                folder,
                runtime,
                source_dir: None.into(),
            },
            population: needs
                .features
                .then(|| engine.input(&self.folder.join(TRAINING_DIR)))
                .transpose()?,
            needs,
            seconds: None,
        })
    }
}

fn models_below(folder: &Path, depth: usize) -> Vec<PathBuf> {
    if folder.join(ModelManifest::FILE).is_file() {
        return vec![folder.to_owned()];
    }
    let entries = folder.read_dir().into_iter().flatten().flatten().filter(|_| depth > 0);
    let mut models: Vec<_> =
        entries.flat_map(|entry| models_below(&entry.path(), depth - 1)).collect();
    models.sort();
    models
}
