//! `reading.json`: how a model's training data was read. It names no file outside the model.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::data::query::ColumnTypes;
use crate::data::{Format, Inferable, Mapping, MultiConcept, SideTable};
use crate::dataset::{ByEntity, Precision};
use crate::remote::Address;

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
    /// Their paths are relative to the model's folder.
    #[serde(default)]
    pub side: ByEntity<Option<SideTable>>,
    pub text_encoder: Option<SavedEncoder>,
}

#[derive(Serialize, Deserialize)]
pub struct SavedQuery {
    pub sql: String,
    /// The types that it found in the training data. A small file may suggest narrower ones.
    pub types: ColumnTypes,
    /// The folder in the model that has each table's shards. A table about learners has none.
    pub tables: BTreeMap<String, Option<PathBuf>>,
}

/// The encoder that images or texts went through.
#[derive(Serialize, Deserialize)]
pub struct SavedEncoder {
    /// Its address at one commit, if it is on the Hub.
    pub address: Option<String>,
    /// The BLAKE3 hashes of its files, in the order of their names.
    pub hashes: Vec<String>,
}

impl SavedEncoder {
    /// Its address. A folder from someone else may not name anything on this machine.
    pub fn on_hub(&self) -> Option<&Path> {
        self.address.as_ref().filter(|name| name.starts_with(Address::SCHEME)).map(Path::new)
    }
}

impl Reading {
    pub const FILE: &str = "reading.json";
    /// A copy of the taxonomy that the data was read with, if any.
    pub const TAXONOMY: &str = "taxonomy.csv";
    pub const TABLES: &str = "tables";
    /// The folder of what it reads about items and concepts.
    pub const SIDE: &str = "side";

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
        for (entity, table) in self.side.iter() {
            let [path, vectors] =
                [&table.path, &table.vectors].map(|it| it.as_ref().map(|it| folder.join(it)));
            section[entity.plural()] = json!(SideTable { path, vectors, ..table.clone() });
        }
        section
    }

    /// The files and folders that it names.
    pub(super) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        let tables = self.query.iter().flat_map(|query| query.tables.values().flatten());
        tables.chain(self.side.iter().flat_map(|(_, table)| table.paths()))
    }
}
