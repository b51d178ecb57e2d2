//! A model's folder outside the cache.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::saved_encoder::SavedEncoder;
use super::saved_query;
use super::terminal::Terminal;
use super::trained::{TrainedModel, ValidatedModel};
use super::training_record::TrainingRecord;
use crate::config::{Document, Origin};
use crate::data::{Format, Leak, LeakAction, LeakKind, MultiConcept, SplitName};
use crate::dataset::Split;
use crate::engine::Engine;
use crate::error::{bad_input, require};
use crate::experiment::{Config, Experiment, Plan};
use crate::json;
use crate::models::manifest::{ModelManifest, TrainLearners};
use crate::models::{self, FitMethod, Interpreter, ModelSpec, Parameters, Saved, TRAINING_DIR};
use crate::nn::{Device, Runtime};
use crate::pipeline::data::Dataset;
use crate::report::OutputFolder;
use crate::steps::inputs::FittedModel;

/// The `data` settings that the training data was read with.
const DATA_SETTINGS: &str = "reading.json";
/// A copy of the taxonomy that it was read with, if any.
pub(super) const TAXONOMY: &str = "taxonomy.csv";

pub struct SavedModel {
    pub folder: PathBuf,
    pub spec: ModelSpec,
    /// Whether it was trained on simulated data.
    pub simulated: bool,
    pub training: Option<TrainingRecord>,
    /// The paths of the files that it consists of.
    pub files: Vec<PathBuf>,
}

impl SavedModel {
    /// Copies a model out of the cache, with what is needed to read new files like its data.
    pub fn export(
        engine: &Engine,
        ValidatedModel { trained, dataset, .. }: &ValidatedModel,
        config: &Config,
        seed: u64,
        out: &OutputFolder,
        name: &Path,
    ) -> Result<()> {
        let (data, to) = (&config.data, &out.staged(name));
        out.copy(&trained.model.folder, name)?;
        json::write(&to.join(TrainingRecord::FILE), &TrainingRecord::new(config, dataset, seed))?;
        let mut settings = json!({
            "format": if data.format == Format::Simulated { Format::Cleverbirds } else { data.format },
            "columns": dataset.summary.columns,
            "backbone": data.backbone,
            "image_precision": data.image_precision,
        });
        if let (Value::Object(all), Value::Object(more)) =
            (&mut settings, json!(dataset.summary.settings))
        {
            all.extend(more);
        }
        // Releases without this key refuse it, and can still read a `joint` model.
        if data.multi_concept != MultiConcept::Joint {
            settings["multi_concept"] = json!(data.multi_concept);
        }
        SavedEncoder::export(engine, dataset, data, trained.needs.images, to)?;
        if let Some(inputs) = &dataset.query {
            settings["query"] = json!(data.query);
            settings["tables"] = json!(saved_query::export(inputs, out, name)?);
        }
        json::write(&to.join(DATA_SETTINGS), &settings)?;
        if let Some(taxonomy) = &dataset.taxonomy {
            taxonomy.require_unchanged()?;
            out.copy(taxonomy, &name.join(TAXONOMY))?;
        }
        Ok(())
    }

    /// Opens the model in `folder`, or the only one in its subfolders.
    pub fn open(folder: &Path) -> Result<Self> {
        let (found, name) = (find_models(folder, 3), folder.display());
        require!(!found.is_empty(), "there is no saved model ({}) in {name}", ModelManifest::FILE);
        let [folder] = found.as_slice() else {
            let list = Vec::from_iter(found.iter().map(|model| model.display().to_string()));
            return Err(bad_input!(
                "{name} holds several models; name one:\n  {}",
                list.join("\n  ")
            ));
        };
        let ModelManifest { model, simulated, files, .. } = ModelManifest::read(folder)?;
        model.build()?;
        require!(
            models::llm::settings(&model)?.is_none(),
            "{} holds only an LLM's settings; give them to `cb run`, with its limits on spending",
            folder.display()
        );
        let names = files.into_keys().chain(
            [
                ModelManifest::FILE,
                DATA_SETTINGS,
                TrainingRecord::FILE,
                TAXONOMY,
                SavedEncoder::FILE,
                saved_query::COLUMN_TYPES,
            ]
            .map(Into::into),
        );
        let files = names.map(|name| folder.join(name)).collect();
        let training = TrainingRecord::read(folder)?;
        Ok(Self { folder: folder.clone(), spec: model, simulated, training, files })
    }

    /// Gives the experiment's runs this model's settings and one seed. Fails on a conflict.
    pub fn apply_to(&self, experiment: &mut Experiment) -> Result<()> {
        let model = format!("the model in {}", self.folder.display());
        for run in &mut experiment.runs {
            let Plan::Single(config) = &mut run.plan else { continue };
            let section = config.source.get("model");
            let problem = format!("{model} is of kind `{}`", self.spec.kind);
            section.get("kind").require(config.model.kind == self.spec.kind, problem)?;
            for (key, written) in section.entries() {
                let values = config.model.settings.get(&key).zip(self.spec.settings.get(&key));
                if let Some((configured, saved)) = values {
                    written.require(configured == saved, format!("{model} has {saved}"))?;
                }
            }
            config.source.descend(["data", "fold"]).require(
                config.data.chosen_folds().len() == 1,
                "a saved model was trained on one fold; set `data.fold` to that fold",
            )?;
            config.data.multi_concept = self.multi_concept(&config.source.get("data"))?;
            config.data.repeat_repairs(self.training.as_ref().map_or(&[], |record| &record.leaks));
            (config.model, config.needs) = (self.spec.clone(), self.spec.build()?.needs());
            config.seeds =
                vec![self.training.as_ref().map_or(config.seeds[0], |record| record.seed)];
        }
        Ok(())
    }

    /// The layers of the `data` section that read a file as the training data was read.
    pub(super) fn data_settings(&self) -> Result<Vec<Document>> {
        let file = self.folder.join(DATA_SETTINGS);
        if !file.exists() {
            return Ok(Vec::new());
        }
        let saved = Document::read(&file)?;
        // Where these keys are absent, and not just null, the model was trained with these values.
        let is_older = json::read::<Value>(&file)?.get("encoding").is_none();
        let time_unit = saved.get("columns").is_set().then_some("s");
        let assumed = json!({ "encoding": "windows-1252", "time_unit": time_unit });
        let assumed = is_older.then(|| Document::literal(assumed, Origin::Default));
        Ok(assumed.into_iter().chain([saved]).map(|layer| layer.nested("data")).collect())
    }

    /// The `data.multi_concept` that it was trained with. Fails if the `data` section sets another.
    pub(super) fn multi_concept(&self, data: &Document) -> Result<MultiConcept> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct DataSettings {
            multi_concept: MultiConcept,
        }
        let file = self.folder.join(DATA_SETTINGS);
        let saved = if file.exists() { json::read(&file)? } else { DataSettings::default() };
        let (trained, written) = (json!(saved.multi_concept), data.get("multi_concept"));
        written.require(
            !written.is_set() || *written.value() == trained,
            format!("the model in {} was trained with {trained}", self.folder.display()),
        )?;
        Ok(saved.multi_concept)
    }

    /// A leak, if the model seems to have been trained on some of this data's test rows.
    pub fn overlap(&self, dataset: &Dataset) -> Result<Option<Leak>> {
        let test = Split::open(&dataset.split(SplitName::Test))?;
        let (learners, rows) = TrainLearners::open(&self.folder)?.overlap(&test);
        Ok((learners > 0).then(|| Leak {
            kind: LeakKind::SplitsOverlap,
            column: None,
            rows,
            action: LeakAction::Kept,
            message: format!(
                "{learners} test learners have the names of learners that the model was trained \
                 on, so the scores may be too high; if they are other people, give them other names"
            ),
        }))
    }

    pub(super) fn require_same_encoder(&self, engine: &Engine, dataset: &Dataset) -> Result<()> {
        SavedEncoder::read(&self.folder)?
            .map_or(Ok(()), |saved| saved.require_same(engine, dataset))
    }

    /// The fitted parameters that have a meaning by name.
    pub fn parameters(&self) -> Result<Parameters> {
        let scratch = tempfile::tempdir()?;
        self.spec.build()?.parameters(&Saved {
            folder: &self.folder,
            runtime: Runtime { device: Device::Cpu, threads: 1 },
            source_dir: None,
            scratch: scratch.path(),
            monitor: &Terminal(&|line| eprintln!("{line}")),
        })
    }

    pub(super) fn interpreter(&self) -> Result<Option<Interpreter>> {
        Ok(self.spec.build()?.interpreter(None))
    }

    pub(super) fn as_trained(
        &self,
        engine: &Engine,
        device: Device,
        threads: usize,
    ) -> Result<TrainedModel> {
        let needs = self.spec.build()?.needs();
        let device = if needs.method == FitMethod::Network { device } else { Device::Cpu };
        let target_stats = needs.features.then(|| engine.input(&self.folder.join(TRAINING_DIR)));
        Ok(TrainedModel {
            model: FittedModel {
                spec: self.spec.clone(),
                folder: engine.input(&std::path::absolute(&self.folder)?)?,
                runtime: Runtime { device, threads },
                interpreter: self
                    .interpreter()?
                    .as_ref()
                    .map(Interpreter::installation)
                    .transpose()?,
                source_dir: None.into(),
            },
            target_stats: target_stats.transpose()?,
            needs,
            fit_seconds: None,
        })
    }
}

fn find_models(folder: &Path, depth: usize) -> Vec<PathBuf> {
    if folder.join(ModelManifest::FILE).is_file() {
        return vec![folder.to_owned()];
    }
    let entries = folder.read_dir().into_iter().flatten().flatten().filter(|_| depth > 0);
    let mut models: Vec<_> =
        entries.flat_map(|entry| find_models(&entry.path(), depth - 1)).collect();
    models.sort();
    models
}
