//! What a saved model keeps of how it was trained, so that later scores of it can say so.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::data::{Leak, SplitName};
use crate::error::require;
use crate::experiment::Config;
use crate::json;
use crate::pipeline::data::Dataset;

#[derive(Serialize, Deserialize)]
pub struct TrainingRecord {
    format: u32,
    pub seed: u64,
    /// By their dotted keys.
    pub settings: Map<String, Value>,
    pub rows: usize,
    pub learners: usize,
    /// The BLAKE3 hash of the prepared training split.
    pub hash: String,
    /// What was found in the data.
    pub leaks: Vec<Leak>,
}

impl TrainingRecord {
    pub const FILE: &str = "training.json";
    const FORMAT: u32 = 1;

    pub fn new(config: &Config, dataset: &Dataset, seed: u64) -> Self {
        let mut settings = config.settings();
        settings.retain(|key, _| Self::covers(key));
        settings.insert("seeds".into(), json!([seed]));
        Self {
            format: Self::FORMAT,
            seed,
            settings,
            rows: dataset.summary.rows[&SplitName::Train],
            learners: dataset.summary.learners[&SplitName::Train],
            hash: dataset.split(SplitName::Train).hash(),
            leaks: dataset.summary.leaks.clone(),
        }
    }

    /// Whether the setting with this dotted key is about training alone.
    pub fn covers(key: &str) -> bool {
        key.starts_with("train.") || ["seeds", "data.train_learners"].contains(&key)
    }

    /// `None` for a model that was saved without one.
    pub fn read(model: &Path) -> Result<Option<Self>> {
        let file = model.join(Self::FILE);
        let record: Option<Self> = file.exists().then(|| json::read(&file)).transpose()?;
        let is_known = record.as_ref().is_none_or(|record| record.format <= Self::FORMAT);
        require!(is_known, "{} was written by a later release of cb", file.display());
        Ok(record)
    }
}
