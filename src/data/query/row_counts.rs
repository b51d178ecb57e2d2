//! Counts the source rows that a query removed.

use std::path::Path;

use anyhow::Result;

use crate::data::io::query_result::ROW_COLUMN;
use crate::data::io::{Cell, ColumnSpec, read_rows};
use crate::dataset::ABSENT;
use crate::error::require;
use crate::plural::counted;

#[derive(Default)]
pub struct RowCounts {
    read: u64,
    removed: u64,
}

impl RowCounts {
    /// Adds the result in the folder `result`, which was made from `read` source rows.
    pub fn add(&mut self, read: u64, result: &Path) -> Result<()> {
        let (mut written, mut distinct, mut previous) = (0, 0, None);
        read_rows(result, &[ColumnSpec::optional(ROW_COLUMN)], |row| {
            written += 1;
            if *row.cell(0) != Cell::NoColumn {
                let number = row.read(0, Cell::integer)?;
                if !(0..ABSENT.into()).contains(&number) {
                    return Err(row.error(0, &format!("expected a row's number, found {number}")));
                }
                distinct += u64::from(previous.replace(number) != Some(number));
            }
            Ok(())
        })?;
        require!(written > 0, "`data.query` removed all {read} rows");
        // Without `_row`, only the net change is known.
        let kept = if previous.is_some() { distinct } else { written }.min(read);
        self.read += read;
        self.removed += read - kept;
        Ok(())
    }

    pub fn note(&self) -> Option<String> {
        let Self { read, removed } = self;
        (*removed > 0).then(|| {
            counted(
                *removed as usize,
                &format!("{{}} [row|rows] of {read} [is|are] removed by the query"),
            )
        })
    }
}
