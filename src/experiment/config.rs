//! One run's settings, merged and validated.

use std::path::PathBuf;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::checkpoint;
use super::host::Host;
use crate::config::{self, Document, OneOrMany, Origin};
use crate::data::DataConfig;
use crate::engine::Slurm;
use crate::eval::{Metric, RowSelection};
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

#[derive(Clone, Debug)]
pub struct Config {
    pub seeds: Vec<u64>,
    pub data: DataConfig,
    pub model: ModelSpec,
    pub needs: Needs,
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

impl Config {
    /// Merges the layers. An error points to `owner` if none of them names a model or data.
    pub fn resolve(layers: &[Document], owner: &Document) -> Result<Self> {
        let source = config::merge(layers)?;
        let seeds = source.extract::<Layer>()?.seeds.map_or(vec![0], |seeds| seeds.0);
        let repeats = (1..seeds.len()).any(|index| seeds[..index].contains(&seeds[index]));
        source.get("seeds").require(!seeds.is_empty(), "the list is empty")?;
        source.get("seeds").require(!repeats, "a seed is listed twice")?;

        owner.require(source.get("model").is_set(), "no model is given; set `model.kind`")?;
        let mut spec = ModelSpec::load(&source.get("model"))?;
        let checkpoint = checkpoint::locate(&source.get("model"))?;
        if checkpoint.is_some() {
            spec.settings.retain(|key, _| !checkpoint::SIZES.contains(&key.as_str()));
        }
        let model = spec.build()?;
        let defaults =
            Document::literal(json!({ "train": model.train_defaults() }), Origin::Default);
        let monitor = source.descend(["train", "monitor"]);
        monitor.is_set().then(|| monitor.extract::<Metric>()).transpose()?;
        let sources = model.sources(&source.get("model"))?;
        Ok(Self {
            seeds: seeds.into_iter().map(u64::from).collect(),
            data: Self::resolve_data(layers, owner)?,
            needs: model.needs(),
            checkpoint,
            host: Host::of(&spec, sources.as_ref().map(|files| &*files.source_dir))?,
            model: spec,
            sources,
            train: config::merge([&defaults, &source])?.get("train").extract()?,
            eval: source.get("eval").extract()?,
            slurm: source.get("slurm").extract()?,
            tracking: source.get("tracking").extract()?,
            source,
        })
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
        self.source.files().into_iter().chain(self.data.describing_files().cloned()).chain(sources)
    }

    /// The keys of `train` that this model reads.
    pub fn effective_train(&self) -> Map<String, Value> {
        let Value::Object(mut train) = json!(self.train) else {
            unreachable!("`Train` is a struct")
        };
        train.retain(|key, _| self.needs.method.reads_setting(key));
        train
    }

    /// Every setting that has an effect, by its dotted key.
    pub fn settings(&self) -> Map<String, Value> {
        let mut flat = Map::new();
        flatten("seeds".into(), json!(self.seeds), &mut flat);
        // A path that is not UTF-8 cannot be shown, but must not stop a run.
        flatten("data".into(), serde_json::to_value(&self.data).unwrap_or_default(), &mut flat);
        flatten("model".into(), json!(self.model), &mut flat);
        flatten("train".into(), self.effective_train().into(), &mut flat);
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
