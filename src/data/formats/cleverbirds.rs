//! The answer files of CleverBirds and of the simulator.

use std::path::Path;

use anyhow::{Error, Result};

use super::mapping::Mapping;
use super::reader::{ColumnNames, FormatReader};
use super::table::{TableReader, check_columns};
use crate::data::io::DataFile;
use crate::data::options::{SplitName, TimeUnit};
use crate::data::raw::RawTable;
use crate::error::{BadInput, bad_input};

/// A table with known column names, whose last option is always "None of the Above".
pub struct CleverBirdsReader<'a>(TableReader<'a>, &'a Mapping);

impl<'a> FormatReader<'a> for CleverBirdsReader<'a> {
    fn default_columns() -> Option<Mapping> {
        let name = |name: &str| Some(name.to_owned());
        Some(Mapping {
            learner: name("user_id"),
            concept: name("species_code"),
            correct: name("correct"),
            label: name("labels"),
            order: name("user_interact_count"),
            item: name("asset_id"),
            options: name("choices"),
            quiz: name("quiz_id"),
            location: name("hex3"),
            week: name("week"),
            ..Mapping::default()
        })
    }

    fn new(columns: &'a Mapping) -> Self {
        Self(TableReader::with_nota_last(columns, true), columns)
    }

    fn read(
        &mut self,
        file: DataFile,
        split: Option<SplitName>,
        table: &mut RawTable,
    ) -> Result<()> {
        self.0.read(file, split, table).map_err(|error| name_keys(error, self.1))
    }

    fn read_candidates(
        &mut self,
        file: DataFile,
        names: ColumnNames,
        table: &mut RawTable,
    ) -> Result<()> {
        self.0.read_candidates(file, names, table)
    }

    fn finish(
        self: Box<Self>,
        table: &mut RawTable,
        time_unit: &mut Option<TimeUnit>,
    ) -> Result<Option<Mapping>> {
        Box::new(self.0).finish(table, time_unit)
    }
}

pub fn check_cleverbirds_columns(path: &Path, columns: &Mapping) -> Result<()> {
    check_columns(path, columns).map_err(|error| name_keys(error, columns))
}

/// Adds the keys that override the names of the columns that an error mentions.
fn name_keys(error: Error, columns: &Mapping) -> Error {
    let (message, columns) = (format!("{error:#}"), serde_json::json!(columns));
    let is_mentioned = |name: &str| message.contains(&format!("column `{name}`"));
    let mentioned = columns
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, name)| name.as_str().is_some_and(is_mentioned));
    let keys = mentioned.map(|(key, _)| format!("`data.columns.{key}`"));
    match Vec::from_iter(keys).join(" or ") {
        keys if keys.is_empty() || !error.is::<BadInput>() => error,
        keys => bad_input!("{message}\nTo read another column, set {keys}"),
    }
}
