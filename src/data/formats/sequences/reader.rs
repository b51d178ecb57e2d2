//! Detects the layout of a sequence file, and reads it.

use std::collections::BTreeMap;
use std::mem;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::answer::concept_id;
use super::{edudata, lines, pyedmine, pykt};
use crate::data::formats::mapping::Mapping;
use crate::data::formats::reader::{ColumnNames, FormatReader};
use crate::data::formats::table::TableReader;
use crate::data::io::{DataFile, FileKind};
use crate::data::options::SplitName;
use crate::data::raw::RawTable;
use crate::error::{bad_input, require};

#[derive(Default)]
pub struct SequenceReader {
    /// For each split's files, the learners who have had a line of pyKT's CSV.
    started: BTreeMap<Option<SplitName>, FxHashSet<u32>>,
}

impl FormatReader<'_> for SequenceReader {
    fn new(_: &Mapping) -> Self {
        Self::default()
    }

    fn read(
        &mut self,
        file: DataFile,
        split: Option<SplitName>,
        table: &mut RawTable,
    ) -> Result<()> {
        FileKind::of(file)?;
        let start = String::from_utf8_lossy(&file.start()?).to_lowercase();
        let is_column =
            |cell: &str| ["responses", "concepts", "uid"].contains(&cell.trim_matches([' ', '"']));
        if start.split([',', ';', '\t', '|', ':', '{', '\n', '\r']).any(is_column) {
            pykt::read(file, self.started.entry(split).or_default(), table)?;
        } else if start.contains(pyedmine::RESULTS) {
            pyedmine::read(file, table)?;
        } else if start.trim_start().starts_with('[') {
            edudata::read(file, split, table)?;
        } else {
            lines::read(file, split, table)?;
        }
        for (name, length) in
            [("item ids", table.columns.item.len()), ("times", table.columns.time.len())]
        {
            let consistent = length == 0 || length == table.rows();
            require!(
                consistent,
                "{}: some histories have {name} and others none",
                file.path.display()
            );
        }
        Ok(())
    }

    /// Sequence files have no columns, so candidates are a table with `cb`'s own names.
    fn read_candidates(
        &mut self,
        file: DataFile,
        _: ColumnNames,
        table: &mut RawTable,
    ) -> Result<()> {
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
        reader.read_candidates(file, ColumnNames::Mapped, table)?;
        reader.finish(table, &mut None)?;
        // As in the answers, `1_2` is a set.
        for row in table.answers()..table.rows() {
            let name = table.labels.name(table.columns.concept[row]).to_owned();
            let concept = concept_id(table, &name).map_err(|problem| bad_input!("{problem}"))?;
            table.columns.concept.to_mut()[row] = concept;
        }
        table.order = order;
        Ok(())
    }
}
