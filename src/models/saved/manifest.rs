//! `model.json`: what a saved model is, and the hash of each of its other files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::data::Leak;
use crate::models::registry::ModelSpec;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    /// The version of the folder.
    pub(super) format: u32,
    /// The version of the kind's own files, from `Model::format`.
    #[serde(default = "first_format")]
    pub(super) kind_format: u32,
    pub model: ModelSpec,
    /// Whether it was trained on simulated data.
    pub simulated: bool,
    pub training: Option<Training>,
    pub files: BTreeMap<PathBuf, String>,
}

fn first_format() -> u32 {
    1
}

impl Manifest {
    pub const FILE: &str = "model.json";
    pub(super) const FORMAT: u32 = 2;
}

/// How a model was trained, so that later scores of it can say so.
#[derive(Serialize, Deserialize)]
pub struct Training {
    pub seed: u64,
    /// By their dotted keys.
    pub settings: Map<String, Value>,
    pub rows: usize,
    pub learners: usize,
    /// The BLAKE3 hash of the prepared training split.
    pub hash: String,
    /// The latest time in the training split.
    pub last_time: Option<f64>,
    /// What was found in the data.
    pub leaks: Vec<Leak>,
}

impl Training {
    /// Whether the setting with this dotted key is about training alone.
    pub fn covers(key: &str) -> bool {
        key.starts_with("train.") || ["seeds", "data.train_learners", "data.draw"].contains(&key)
    }
}
