//! The answer files of CleverBirds and of the simulator.

use std::path::Path;

use anyhow::Result;

use super::mapping::Mapping;
use super::reader::FormatReader;
use super::table::TableReader;
use crate::data::options::SplitName;
use crate::data::raw::RawTable;

/// A table with known column names, whose last option is always "None of the Above".
pub struct CleverBirdsReader<'a>(TableReader<'a>);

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
        Self(TableReader::with_nota_last(columns, true))
    }

    fn read(&mut self, path: &Path, split: Option<SplitName>, table: &mut RawTable) -> Result<()> {
        self.0.read(path, split, table)
    }

    fn read_candidates(&mut self, path: &Path, table: &mut RawTable) -> Result<()> {
        self.0.read_candidates(path, table)
    }

    fn finish(self: Box<Self>, table: &mut RawTable) -> Result<Option<Mapping>> {
        Box::new(self.0).finish(table)
    }
}
