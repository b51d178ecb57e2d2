//! The sections `data.items` and `data.concepts`.

use std::path::PathBuf;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::{Document, OneOrMany};
use crate::dataset::Entity;

type Columns = Option<OneOrMany<String>>;

/// A table with a row for each item or concept. Most keys name its columns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SideTable {
    /// The file.
    pub path: Option<PathBuf>,
    /// The id that the answers use; the column `item` or `concept` unless set.
    pub id: Option<String>,
    /// The name that reports, traces and prompts show.
    pub name: Option<String>,
    /// Texts, which are joined and encoded by `data.text_encoder`.
    pub text: Columns,
    /// Not a column: an NPZ file of your own vectors, which models read in place of the texts'.
    pub vectors: Option<PathBuf>,
    /// Numeric or categorical attributes, which models get as they do `data.columns.extra`.
    pub extra: Columns,
    /// Numeric attributes.
    pub numeric: Columns,
    /// Categorical attributes, even if their values look like numbers.
    pub categorical: Columns,
    /// Attributes that are known to be sound, and are never dropped as leaks.
    pub trusted: Columns,
    /// Items only: a Q-matrix. One column that lists the concepts, or a column of 0 and 1 for each.
    pub concept: Columns,
    /// Concepts only: a table of directed links between them.
    pub edges: Option<Edges>,
}

/// A table with a row for each link.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edges {
    /// The file.
    pub path: PathBuf,
    /// The column of the concept that a link starts at; `from` unless set.
    pub from: Option<String>,
    /// The column of the concept that it ends at; `to` unless set.
    pub to: Option<String>,
}

pub(super) fn names(columns: &Columns) -> &[String] {
    columns.as_ref().map_or(&[], |names| &names.0)
}

impl SideTable {
    /// Parses and validates the section, and resolves its paths.
    pub fn load(section: &Document, entity: Entity) -> Result<Self> {
        let mut table: Self = section.extract()?;
        let (foreign, owner) = match entity {
            Entity::Item => (section.get("edges"), Entity::Concept),
            Entity::Concept => (section.get("concept"), Entity::Item),
        };
        foreign.require(!foreign.is_set(), format!("belongs in `data.{}`", owner.plural()))?;
        let keys = ["name", "text", "extra", "numeric", "categorical", "concept"];
        for key in keys.into_iter().chain(["id"]).map(|key| section.get(key)) {
            key.require(!key.is_set() || table.path.is_some(), "has no effect without `path`")?;
        }
        section.get("path").require(
            table.path.is_none() || table.reads_columns(),
            "name the columns to read, as `name`, `text`, `extra` or `concept`",
        )?;
        let file = |setting: Document| {
            let path = setting.existing_path()?;
            setting.require(!path.is_dir(), "expected a file, and this is a folder").map(|()| path)
        };
        if let Some(path) = &mut table.path {
            *path = file(section.get("path"))?;
        }
        if let Some(edges) = &mut table.edges {
            edges.path = file(section.descend(["edges", "path"]))?;
        }
        if let Some(vectors) = &mut table.vectors {
            *vectors = section.get("vectors").existing_path()?;
        }
        Ok(table)
    }

    /// Whether it has a use for `path`.
    pub fn reads_columns(&self) -> bool {
        let lists = [&self.text, &self.concept];
        self.name.is_some() || lists.iter().any(|it| it.is_some()) || self.attributes().count() > 0
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.path.iter().chain(&self.vectors).chain(self.edges.iter().map(|edges| &edges.path))
    }

    /// The same columns of any file. A step's key has a file's content, and not its place.
    pub fn without_paths(&self) -> Self {
        let edges = self.edges.clone().map(|edges| Edges { path: PathBuf::new(), ..edges });
        Self { path: None, vectors: None, edges, ..self.clone() }
    }

    pub fn attributes(&self) -> impl Iterator<Item = &String> {
        [&self.extra, &self.numeric, &self.categorical].into_iter().flat_map(names)
    }

    pub fn trusts(&self, attribute: &str) -> bool {
        names(&self.trusted).iter().any(|name| name.eq_ignore_ascii_case(attribute))
    }

    pub fn remove_attribute(&mut self, attribute: &str) {
        for list in [&mut self.extra, &mut self.numeric, &mut self.categorical] {
            list.iter_mut().for_each(|names| names.0.retain(|name| name != attribute));
            list.take_if(|names| names.0.is_empty());
        }
    }
}
