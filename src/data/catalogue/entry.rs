//! One data set of the catalogue.
//!
//! An entry is a file `catalogue/NAME.toml`, which the next build embeds. A path in its `data` may be
//! `catalogue://NAME/PATH`. Folders in a download's path only group files, so that one address can
//! name several.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::remote::FileSet;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CatalogueEntry {
    /// Its file's name, without the extension.
    #[serde(skip)]
    pub name: &'static str,
    pub title: String,
    /// Which rows are used, and how they are split.
    pub description: String,
    /// Where the files are published.
    pub source: String,
    pub terms: String,
    pub citation: String,
    /// The files that `cb` downloads, which `data` names as `catalogue://NAME/PATH`.
    pub download: Option<FileSet>,
    /// The files that the user brings: for each dotted `data` key, its path in the publisher's
    /// archive. The first set of files is used, unless the user's `path` names that of another.
    #[serde(default)]
    pub user_files: Vec<BTreeMap<String, PathBuf>>,
    /// The name of a file in `mappings/`, which gives `data` its `query` and `columns`.
    mapping: Option<String>,
    /// Defaults for the `data` section.
    pub data: Map<String, Value>,
    /// `train` and `val` together, which replace them when the user asks for folds.
    pub(super) train_and_val: Option<String>,
}

/// Each file's name without its extension, and its text.
type EmbeddedFolder = &'static [(&'static str, &'static str)];

const ENTRIES: EmbeddedFolder = include!(concat!(env!("OUT_DIR"), "/catalogue.rs"));
const MAPPINGS: EmbeddedFolder = include!(concat!(env!("OUT_DIR"), "/mappings.rs"));

/// The text of `mappings/NAME.yaml`.
pub fn shipped_mapping(name: &str) -> Option<&'static str> {
    MAPPINGS.iter().find(|(shipped, _)| *shipped == name).map(|(_, text)| *text)
}

impl CatalogueEntry {
    pub fn all() -> &'static [Self] {
        static PARSED: LazyLock<Vec<CatalogueEntry>> = LazyLock::new(|| {
            let parse = |&(name, text)| {
                CatalogueEntry::parse(name, text)
                    .unwrap_or_else(|error| panic!("catalogue/{name}.toml is invalid: {error}"))
            };
            ENTRIES.iter().map(parse).collect()
        });
        &PARSED
    }

    fn parse(name: &'static str, text: &str) -> Result<Self> {
        let mut entry = Self { name, ..toml::from_str(text)? };
        if let Some(mapping) = &entry.mapping {
            let text = shipped_mapping(mapping).context("no such mapping")?;
            let mut columns: Map<String, Value> = serde_saphyr::from_str(text)?;
            entry.data.extend(columns.remove_entry("query"));
            entry.data.insert("columns".into(), columns.into());
        }
        Ok(entry)
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().iter().find(|entry| entry.name == name)
    }

    /// The downloads of the entry that `catalogue://NAME/PATH` names, and `PATH`, if that is one of
    /// its files or folders.
    pub fn locate(address: &Path) -> Option<(&'static FileSet, &Path)> {
        let (name, path) = address.to_str()?.strip_prefix("catalogue://")?.split_once('/')?;
        let download = Self::named(name)?.download.as_ref()?;
        let exists = download.files.iter().any(|file| file.path.starts_with(path));
        exists.then_some((download, Path::new(path)))
    }
}
