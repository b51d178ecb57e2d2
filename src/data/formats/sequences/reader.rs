//! Detects the layout of a sequence file, and reads it.

use std::collections::BTreeMap;
use std::io::Read;
use std::mem;
use std::path::Path;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::{edudata, lines, pyedmine, pykt};
use crate::data::formats::mapping::Mapping;
use crate::data::formats::reader::FormatReader;
use crate::data::formats::table::TableReader;
use crate::data::io::{open_text, read_error};
use crate::data::options::SplitName;
use crate::data::raw::RawTable;
use crate::error::require;

#[derive(Default)]
pub struct SequenceReader {
    /// For each split's files, the learners who have had a line of pyKT's CSV.
    started: BTreeMap<Option<SplitName>, FxHashSet<u32>>,
}

impl FormatReader<'_> for SequenceReader {
    fn new(_: &Mapping) -> Self {
        Self::default()
    }

    fn read(&mut self, path: &Path, split: Option<SplitName>, table: &mut RawTable) -> Result<()> {
        let mut start = Vec::new();
        open_text(path)?.take(4096).read_to_end(&mut start).map_err(read_error(path))?;
        let start = String::from_utf8_lossy(&start).to_lowercase();
        let is_column =
            |cell: &str| ["responses", "concepts", "uid"].contains(&cell.trim_matches([' ', '"']));
        if start.split([',', ';', '\t', '|', ':', '{', '\n']).any(is_column) {
            pykt::read(path, self.started.entry(split).or_default(), table)?;
        } else if start.contains(pyedmine::RESULTS) {
            pyedmine::read(path, table)?;
        } else if start.trim_start().starts_with('[') {
            edudata::read(path, split, table)?;
        } else {
            lines::read(path, split, table)?;
        }
        for (name, length) in
            [("item ids", table.columns.item.len()), ("times", table.columns.time.len())]
        {
            let consistent = length == 0 || length == table.rows();
            require!(consistent, "{}: some histories have {name} and others none", path.display());
        }
        Ok(())
    }

    /// Sequence files have no columns, so candidates are a table with `cb`'s own names.
    fn read_candidates(&mut self, path: &Path, table: &mut RawTable) -> Result<()> {
        let column = |name: &str, is_used: bool| is_used.then(|| name.to_owned());
        let mapping = Mapping {
            learner: column("learner", true),
            concept: column("concept", true),
            correct: column("correct", true),
            item: column("item", !table.columns.item.is_empty()),
            time: column("time", !table.columns.time.is_empty()),
            ..Mapping::default()
        };
        let (mut reader, order) =
            (Box::new(TableReader::new(&mapping)), mem::take(&mut table.order));
        reader.read_candidates(path, table)?;
        reader.finish(table)?;
        table.order = order;
        Ok(())
    }
}
