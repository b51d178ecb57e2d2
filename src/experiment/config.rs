//! One run's settings, merged and validated.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::axes::{self, Assignment};
use super::checkpoint;
use super::host::Host;
use super::saved::{self, SavedModels};
use crate::config::{self, Document, Limit, OneOrMany, Origin};
use crate::data::DataConfig;
use crate::engine::Slurm;
use crate::eval::{Metric, RowSelection};
use crate::models::saved::{ModelFolder, Training};
use crate::models::{ModelSpec, Needs, Sources};
use crate::nn::Train;
use crate::track::Tracking;
use crate::{files, json};

type Section = Option<Map<String, Value>>;

/// A layer of settings. Any key may be left to another layer.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "the sections are read one by one, each with its own defaults")]
pub struct Layer {
    /// Each run is repeated with each of these seeds; `[0]` unless set.
    seeds: Option<OneOrMany<u32>>,
    #[schemars(with = "Option<DataConfig>")]
    data: Section,
    #[schemars(schema_with = "super::model_schema::generate")]
    #[serde(default)]
    model: Section,
    #[schemars(with = "Option<Train>")]
    train: Section,
    #[schemars(with = "Option<RowSelection>")]
    eval: Section,
    #[schemars(with = "Option<Slurm>")]
    slurm: Section,
    #[schemars(with = "Option<Tracking>")]
    tracking: Section,
}

#[derive(Clone)]
pub struct Config {
    pub seeds: Vec<u64>,
    pub data: DataConfig,
    pub model: ModelSpec,
    pub needs: Needs,
    /// `model.saved`, which is scored without training.
    pub saved: Option<Arc<ModelFolder>>,
    /// `train.init`
    pub init: Option<Arc<ModelFolder>>,
    pub checkpoint: Option<PathBuf>,
    pub sources: Option<Sources>,
    pub host: Host,
    pub train: Train,
    pub eval: RowSelection,
    pub slurm: Slurm,
    pub tracking: Tracking,
    /// The merged layers, with the origin of each value.
    pub source: Document,
}

/// The layers of one run, each overriding those before it.
#[derive(Clone)]
pub struct RunLayers {
    pub layers: Vec<Document>,
    /// The run as written. An error points to it if no layer names a model or data.
    pub owner: Document,
    pub saved_models: Arc<SavedModels>,
}

impl RunLayers {
    /// With these settings on top. The model must read each of them.
    pub fn resolve(&self, settings: &[Assignment]) -> Result<Config> {
        let layers = Vec::from_iter(self.layers.iter().cloned().chain(axes::layers(settings)));
        let config = Config::resolve(&layers, &self.owner, &self.saved_models)?;
        for (key, value) in settings {
            let unread = key
                .strip_prefix("train.")
                .is_some_and(|key| !config.needs.method.reads_setting(key));
            value.require(!unread, format!("`{}` does not read `{key}`", config.model.kind))?;
        }
        Ok(config)
    }
}

impl Config {
    fn resolve(layers: &[Document], owner: &Document, models: &SavedModels) -> Result<Self> {
        let source = config::merge(layers)?;
        let seeds = source.extract::<Layer>()?.seeds.map_or(vec![0], |seeds| seeds.0);
        let repeats = (1..seeds.len()).any(|index| seeds[..index].contains(&seeds[index]));
        source.get("seeds").require(!seeds.is_empty(), "the list is empty")?;
        source.get("seeds").require(!repeats, "a seed is listed twice")?;

        let mut section = source.get("model");
        let saved = models.open(&section.get(saved::KEY))?;
        let init =
            if saved.is_some() { None } else { models.open(&source.descend(["train", "init"]))? };
        if let Some(init) = &init {
            let problem =
                format!("a model of kind `{}` cannot be trained further", init.manifest.model.kind);
            source.descend(["train", "init"]).require(init.needs.warm_start, problem)?;
            section = saved::fine_tuned_section(init, &section)?;
        }
        owner.require(section.is_set(), "no model is given; set `model.kind`")?;
        let (spec, checkpoint, sources) = match &saved {
            Some(saved) => (saved::scored_spec(saved, &section)?, None, None),
            None => Self::resolve_model(&section)?,
        };
        let model = spec.build()?;
        let defaults =
            Document::literal(json!({ "train": model.train_defaults() }), Origin::Default);
        let monitor = source.descend(["train", "monitor"]);
        monitor.is_set().then(|| monitor.extract::<Metric>()).transpose()?;
        let mut config = Self {
            seeds: seeds.into_iter().map(u64::from).collect(),
            data: Self::resolve_data(layers, owner)?,
            needs: model.needs(),
            saved,
            init,
            checkpoint,
            host: Host::of(&spec, sources.as_ref().map(|files| &*files.source_dir))?,
            model: spec,
            sources,
            train: config::merge([&defaults, &source])?.get("train").extract()?,
            eval: source.get("eval").extract()?,
            slurm: source.get("slurm").extract()?,
            tracking: source.get("tracking").extract()?,
            source,
        };
        config.train.init = config.init.as_ref().map(|model| model.path.clone());
        config.follow_saved_model()?;
        config.check_eval()?;
        Ok(config)
    }

    fn resolve_model(section: &Document) -> Result<(ModelSpec, Option<PathBuf>, Option<Sources>)> {
        let (mut spec, checkpoint) = (ModelSpec::load(section)?, checkpoint::locate(section)?);
        if checkpoint.is_some() {
            spec.settings.retain(|key, _| !checkpoint::SIZES.contains(&key.as_str()));
        }
        let sources = spec.build()?.sources(section)?;
        Ok((spec, checkpoint, sources))
    }

    /// A saved model has one seed, and reads data with the repairs that its training data got.
    fn follow_saved_model(&mut self) -> Result<()> {
        let Some(model) = &self.saved else { return Ok(()) };
        let training = model.manifest.training.as_ref();
        self.data.multi_concept = saved::multi_concept(model, &self.source.get("data"))?;
        self.data.repeat_repairs(training.map_or(&[], |training| &training.leaks));
        // Every validation fold has the same test rows.
        self.data.fold.iter_mut().for_each(|folds| folds.0.truncate(1));
        self.seeds = vec![training.map_or(self.seeds[0], |training| training.seed)];
        Ok(())
    }

    fn check_eval(&mut self) -> Result<()> {
        let (eval, section) = (&mut self.eval, self.source.get("eval"));
        section
            .get("history")
            .require(eval.history.is_none_or(|it| it.0 > 1), "expected 2 or more")?;
        // A kind without a window reads the whole history.
        eval.history.take_if(|_| !self.model.settings.contains_key("history"));
        section.get("observed").require(
            eval.observed.is_none() || self.data.split.held_out_entity().is_none(),
            "a split by item or concept scores scattered rows, so no share of them comes first",
        )?;
        section.get("max_rows").require(
            eval.max_rows == Limit::All || !self.data.rotates(),
            "`data.rotate` scores every row; `data.max_learners` makes the data smaller",
        )
    }

    /// The saved model that it scores or starts from.
    pub fn earlier_model(&self) -> Option<&ModelFolder> {
        self.saved.as_deref().or(self.init.as_deref())
    }

    /// Whether its model cannot predict with the window of `eval.history`.
    pub fn lacks_window(&self) -> bool {
        let is_other = |window| self.model.settings.get("history") != Some(&json!(window));
        !self.needs.any_window && self.eval.history.is_some_and(is_other)
    }

    /// The `data` section alone.
    pub(super) fn resolve_data(layers: &[Document], owner: &Document) -> Result<DataConfig> {
        let section = config::merge(layers)?.get("data");
        owner.require(section.is_set(), "no data is given; set `data.format` or `data.dataset`")?;
        DataConfig::load(&section)
    }

    /// The user's files that the run reads, except for its answers and images.
    pub fn input_files(&self) -> impl Iterator<Item = PathBuf> {
        let sources = self.sources.iter().flat_map(Sources::paths);
        let saved = self.earlier_model().into_iter().flat_map(ModelFolder::originals);
        let data = self.data.describing_files().cloned();
        self.source.files().into_iter().chain(data).chain(sources).chain(saved)
    }

    /// The keys of `train` that this model reads.
    pub fn effective_train(&self) -> Map<String, Value> {
        let Value::Object(mut train) = json!(self.train) else {
            unreachable!("`Train` is a struct")
        };
        train.retain(|key, _| self.needs.method.reads_setting(key));
        train
    }

    /// Every setting that has an effect, by its dotted key. A saved model has its own training's.
    pub fn settings(&self) -> Map<String, Value> {
        let mut flat = Map::new();
        flatten("seeds".into(), json!(self.seeds), &mut flat);
        // A path that is not UTF-8 cannot be shown, but must not stop a run.
        flatten("data".into(), serde_json::to_value(&self.data).unwrap_or_default(), &mut flat);
        flatten("model".into(), json!(self.model), &mut flat);
        flatten("train".into(), self.effective_train().into(), &mut flat);
        if let Some(saved) = &self.saved {
            flat.retain(|key, _| !Training::covers(key));
            flat.extend(saved.manifest.training.iter().flat_map(|record| record.settings.clone()));
            flat.insert("model.saved".into(), saved.path.to_string_lossy().into());
        }
        flatten("eval".into(), json!(self.eval), &mut flat);
        flat.values_mut().for_each(|value| json::map_strings(value, &files::without_home));
        flat
    }

    /// The `slurm` and `tracking` settings, if written. They change no result.
    pub fn operational_settings(&self) -> Map<String, Value> {
        let mut flat = Map::new();
        for (section, value) in [("slurm", json!(self.slurm)), ("tracking", json!(self.tracking))] {
            if self.source.get(section).is_set() {
                flatten(section.into(), value, &mut flat);
            }
        }
        flat
    }

    /// Where the setting with this dotted key was written.
    pub fn origin(&self, key: &str) -> Origin {
        let mapping = self.source.descend(["data", "mapping"]);
        match self.source.descend(key.split('.')) {
            written if written.is_set() => written.origin().clone(),
            _ if key.starts_with("data.columns.") && mapping.is_set() => mapping.origin().clone(),
            _ => Origin::Default,
        }
    }
}

fn flatten(key: String, value: Value, flat: &mut Map<String, Value>) {
    match value {
        Value::Null => {}
        Value::Object(table) => {
            table
                .into_iter()
                .for_each(|(name, value)| flatten(format!("{key}.{name}"), value, flat));
        }
        leaf => drop(flat.insert(key, leaf)),
    }
}
