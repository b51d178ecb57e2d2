//! Fits a mapping to the columns of a query's result.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::advice;
use super::mapping::{Mapping, ROLES, WithoutConcept};
use crate::config::{Document, Origin};
use crate::data::io::mentions;
use crate::data::io::query_result::ROW_COLUMN;
use crate::error::{bad_input, column_hint, require};

/// A file's own column with one of these names may hold anything, so only a query's takes the role.
const AMBIGUOUS: [&str; 2] = ["answered", "duration"];
const REQUIRED: [&str; 3] = ["learner", "concept", "correct"];
/// The roles that one column can sensibly have several of.
const SHAREABLE: [&str; 4] = ["concept", "item", "order", "time"];
const LISTS: [&str; 4] = ["extra", "numeric", "categorical", "after"];

#[derive(Serialize, Deserialize)]
pub struct ResultColumns {
    names: Vec<String>,
    /// The names, in lower case, of those that are not null throughout.
    filled: BTreeSet<String>,
    /// The names, in lower case, of the columns that the query read.
    source: BTreeSet<String>,
}

impl ResultColumns {
    pub fn new<'a>(source: impl Iterator<Item = &'a str>) -> Self {
        let source = source.map(str::to_lowercase).collect();
        Self { names: Vec::new(), filled: BTreeSet::new(), source }
    }

    /// Adds one result's columns, each with the number of its values that are not null.
    pub fn add(&mut self, counts: Vec<(String, u64)>) {
        let filled = counts.iter().filter(|(_, count)| *count > 0);
        self.filled.extend(filled.map(|(name, _)| name.to_lowercase()));
        self.names = counts.into_iter().map(|(name, _)| name).collect();
    }

    fn has(&self, name: &str) -> bool {
        self.names.iter().any(|column| column.to_lowercase() == name.to_lowercase())
    }

    /// Gives each role that has no column the one of its own name, unless that is used otherwise.
    /// A mapping that names a required column lists what to read: it gets no more of the file's own
    /// columns than the query names.
    pub fn fill(&self, mapping: &mut Mapping, query: &str) -> Result<()> {
        let mut keys: Map<String, Value> =
            serde_json::from_value(serde_json::to_value(&*mapping)?)?;
        let used = used_columns(mapping)?;
        let is_explicit = used.iter().any(|(role, _)| REQUIRED.contains(role));
        let is_meant = |role: &str| {
            !self.source.contains(role)
                || REQUIRED.contains(&role)
                || (!AMBIGUOUS.contains(&role) && (!is_explicit || mentions(query, role)))
        };
        for role in ROLES.into_iter().filter(|role| is_meant(role)) {
            let conflicts = |(key, column): &(&str, String)| {
                column.eq_ignore_ascii_case(role)
                    && !(SHAREABLE.contains(key) && SHAREABLE.contains(&role))
            };
            let is_present =
                self.filled.contains(role) || (REQUIRED.contains(&role) && self.has(role));
            if keys[role].is_null() && is_present && !used.iter().any(conflicts) {
                keys[role] = role.into();
            }
        }
        let mut filled: Mapping = serde_json::from_value(keys.into())?;
        // These mean something only together, so alone they have the name by chance.
        if filled.options.is_none() {
            filled.label = mapping.label.take();
        }
        if !filled.has_picks() {
            (filled.options, filled.key) = (mapping.options.take(), mapping.key.take());
        }
        *mapping = filled;
        Ok(())
    }

    /// Fails unless the result can be read through `mapping`.
    pub fn check(&self, mapping: &Mapping, has_mapping_file: bool) -> Result<()> {
        if let Some((role, advice)) = mapping.missing_role() {
            return Err(bad_input!(
                "the result of `data.query` lacks the {role} column: select it under that name, or \
                 name it in `data.columns`; {advice}\nIts columns are `{}`",
                self.names.join("`, `")
            ));
        }
        let overrides = if has_mapping_file { advice::INLINE_COLUMNS } else { "" };
        for (key, column) in used_columns(mapping)? {
            require!(
                self.has(&column),
                "`data.columns.{key}`: the result of `data.query` has no column `{column}`; {}{overrides}",
                column_hint(&column, &self.names)
            );
            let needs_values =
                key == "concept" && mapping.without_concept != Some(WithoutConcept::Keep);
            require!(
                !needs_values || self.filled.contains(&column.to_lowercase()),
                "no row has a concept: the column `{column}` of the query's result is empty"
            );
            // DuckDB gives this name to the second of two columns of one name.
            let second = format!("{}_1", column.to_lowercase());
            require!(
                !self.has(&second) || self.source.contains(&second),
                "the result of `data.query` has two columns named `{column}`, or one named \
                 `{second}` beside it; to change a column, write: select * replace (... as \"{column}\")"
            );
        }
        require!(
            self.has(ROW_COLUMN) || mapping.order.is_some() || mapping.clock().is_some(),
            "a query need not keep the order of rows, so `data.query` must select `{ROW_COLUMN}`, \
             or `data.columns` must name an `order` or a `time`"
        );
        let document = Document::literal(serde_json::to_value(mapping)?, Origin::Default);
        mapping.check(&document.nested("data.columns").descend(["data", "columns"]))
    }
}

/// Each column that the mapping names, with its key.
fn used_columns(mapping: &Mapping) -> Result<Vec<(&'static str, String)>> {
    let keys = serde_json::to_value(mapping)?;
    let columns = |key: &'static str| {
        let values = keys[key].as_array().map_or(std::slice::from_ref(&keys[key]), Vec::as_slice);
        values.iter().filter_map(move |value| Some((key, value.as_str()?.to_owned())))
    };
    Ok(ROLES.into_iter().chain(LISTS).flat_map(columns).collect())
}
