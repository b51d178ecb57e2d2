//! `reading.json`: how a model's training data was read. It names no file outside the model.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::data::query::ColumnTypes;
use crate::data::{Format, Inferable, Mapping, MultiConcept};
use crate::dataset::Precision;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reading {
    pub format: Format,
    pub columns: Option<Mapping>,
    pub inferred: Inferable,
    pub multi_concept: MultiConcept,
    pub query: Option<SavedQuery>,
    pub backbone: Option<String>,
    pub image_precision: Option<Precision>,
    pub encoder: Option<SavedEncoder>,
}

#[derive(Serialize, Deserialize)]
pub struct SavedQuery {
    pub sql: String,
    /// The types that it found in the training data. A small file may suggest narrower ones.
    pub types: ColumnTypes,
    /// The folder in the model that has each table's shards. A table about learners has none.
    pub tables: BTreeMap<String, Option<PathBuf>>,
}

/// The encoder that the image features came from.
#[derive(Serialize, Deserialize)]
pub struct SavedEncoder {
    /// Its address at one commit, if it is on the Hub.
    pub address: Option<String>,
    /// The BLAKE3 hashes of its config, weights and preprocessing.
    pub hashes: [String; 3],
}

impl Reading {
    pub const FILE: &str = "reading.json";
    /// A copy of the taxonomy that the data was read with, if any.
    pub const TAXONOMY: &str = "taxonomy.csv";
    pub const TABLES: &str = "tables";

    /// The `data` section that reads another file alike, for the model whose files are in `folder`.
    pub fn data_section(&self, folder: &Path) -> Value {
        let mut section = json!(self.inferred);
        section["format"] = json!(self.format);
        section["columns"] = json!(self.columns);
        section["multi_concept"] = json!(self.multi_concept);
        section["backbone"] = json!(self.backbone);
        section["image_precision"] = json!(self.image_precision);
        if let Some(query) = &self.query {
            section["query"] = json!(query.sql);
            for (name, shards) in &query.tables {
                section["tables"][name] = json!(shards.as_ref().map(|shards| folder.join(shards)));
            }
        }
        section
    }
}
