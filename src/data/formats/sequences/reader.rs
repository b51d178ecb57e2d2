//! Detects the layout of a sequence file, and reads it.

use std::io::Read;
use std::path::Path;

use anyhow::Result;

use super::{lines, pykt};
use crate::data::formats::mapping::Mapping;
use crate::data::formats::reader::FormatReader;
use crate::data::io::{open_text, read_error};
use crate::data::options::SplitName;
use crate::data::raw::RawTable;
use crate::error::require;

pub struct SequenceReader;

impl FormatReader<'_> for SequenceReader {
    fn new(_: &Mapping) -> Self {
        Self
    }

    fn read(&mut self, path: &Path, split: Option<SplitName>, table: &mut RawTable) -> Result<()> {
        let mut start = Vec::new();
        open_text(path)?.take(4096).read_to_end(&mut start).map_err(read_error(path))?;
        let start = String::from_utf8_lossy(&start).to_lowercase();
        if ["responses", "concepts", "uid"].iter().any(|column| start.contains(column)) {
            pykt::read(path, table)?;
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
}
