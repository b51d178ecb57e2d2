//! The saved models that settings name: `model.saved` to score, and `train.init` to start from.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde_json::json;

use super::host::Host;
use crate::config::{self, Document, Origin};
use crate::data::MultiConcept;
use crate::error::require;
use crate::models::ModelSpec;
use crate::models::saved::ModelFolder;

pub const KEY: &str = "saved";
/// The keys of `model` that decide which weights a network has.
const ARCHITECTURE: [&str; 10] = [
    "kind",
    "width",
    "layers",
    "heads",
    "slots",
    "embedding",
    "levels",
    "skills",
    "difficulty",
    "without",
];

/// Opens each folder once.
#[derive(Default)]
pub struct SavedModels {
    cache: PathBuf,
    trust_code: bool,
    opened: Mutex<HashMap<PathBuf, Arc<ModelFolder>>>,
}

impl SavedModels {
    pub fn new(cache: PathBuf, trust_code: bool) -> Self {
        Self { cache, trust_code, opened: Mutex::default() }
    }

    /// The model that a setting names, if it is set.
    pub(super) fn open(&self, setting: &Document) -> Result<Option<Arc<ModelFolder>>> {
        if !setting.is_set() {
            return Ok(None);
        }
        let (path, mut opened) = (setting.existing_path()?, self.opened.lock().unwrap());
        if !opened.contains_key(&path) {
            // A cluster's nodes must see the model's copy, as they see the cache.
            let model =
                ModelFolder::open(&path, &self.cache, &self.cache.join("tmp"), self.trust_code);
            let model = model.map_err(|error| setting.error(format!("{error:#}")))?;
            opened.insert(path.clone(), model.into());
        }
        Ok(opened.get(&path).cloned())
    }
}

/// The settings of a model that is scored as it is. Fails if the `model` section contradicts them.
pub(super) fn scored_spec(model: &ModelFolder, section: &Document) -> Result<ModelSpec> {
    require_local(model)?;
    let section = section.without(KEY);
    let written = Vec::from_iter(section.entries().into_iter().map(|(key, _)| key));
    if !written.is_empty() {
        let merged = over_saved(model, &section)?;
        require_same(model, &ModelSpec::load(&merged)?, &merged, &written)?;
    }
    Ok(model.manifest.model.clone())
}

/// The `model` section of a run that starts from `model`, whose settings are its defaults.
pub(super) fn fine_tuned_section(model: &ModelFolder, section: &Document) -> Result<Document> {
    // The user's files are named from the experiment's folder, which a saved model does not know.
    let merged =
        if model.needs.runs_user_code() { section.clone() } else { over_saved(model, section)? };
    require_same(model, &ModelSpec::load(&merged)?, &merged, &ARCHITECTURE)?;
    Ok(merged)
}

fn over_saved(model: &ModelFolder, section: &Document) -> Result<Document> {
    let origin = Origin::Flag(model.path.display().to_string());
    let saved = Document::literal(json!({ "model": model.manifest.model }), origin);
    Ok(config::merge([&saved, &section.nested("model")])?.get("model"))
}

fn require_same(
    model: &ModelFolder,
    spec: &ModelSpec,
    section: &Document,
    keys: &[impl AsRef<str>],
) -> Result<()> {
    let (saved, subject) =
        (&model.manifest.model, format!("the model in {}", model.path.display()));
    section
        .get("kind")
        .require(spec.kind == saved.kind, format!("{subject} is of kind `{}`", saved.kind))?;
    for key in keys.iter().map(AsRef::as_ref) {
        if let Some((own, saved)) = spec.settings.get(key).zip(saved.settings.get(key)) {
            section.get(key).require(own == saved, format!("{subject} has {saved}"))?;
        }
    }
    Ok(())
}

/// Fails unless the model predicts on this machine, with code that may be run.
pub fn require_local(model: &ModelFolder) -> Result<()> {
    require!(
        Host::of(&model.manifest.model, None)?.is_free(),
        "{} holds only an LLM's settings; give them to `cb run`, with its limits on spending",
        model.path.display()
    );
    model.require_trusted()
}

/// The `data.multi_concept` that it was trained with. Fails if the `data` section sets another.
pub fn multi_concept(model: &ModelFolder, data: &Document) -> Result<MultiConcept> {
    let trained = model.reading.as_ref().map(|reading| reading.multi_concept).unwrap_or_default();
    let written = data.get("multi_concept");
    written.require(
        !written.is_set() || *written.value() == json!(trained),
        format!("the model in {} was trained with {}", model.path.display(), json!(trained)),
    )?;
    Ok(trained)
}
