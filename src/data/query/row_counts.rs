//! Counts the source rows that a query removed or repeated.

use std::path::Path;

use anyhow::Result;

use crate::data::io::query_result::ROW_COLUMN;
use crate::data::io::{Cell, ColumnSpec, mentions, read_rows};
use crate::dataset::ABSENT;
use crate::error::require;

#[derive(Default)]
pub struct RowCounts {
    read: u64,
    removed: u64,
    added: u64,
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
        self.added += written - kept;
        Ok(())
    }

    pub fn warnings(&self, query: &str) -> Vec<String> {
        let Self { read, removed, added } = self;
        let mut warnings = Vec::new();
        if *removed > 0 {
            warnings.push(format!("{removed} rows of {read} are removed by the query"));
        }
        let is_intended = ["unnest", "unpivot"].iter().any(|word| mentions(query, word));
        if *added > 0 && !is_intended {
            warnings.push(format!(
                "{added} rows are added by the query, which repeats source rows; a join does that \
                 if its key is not unique, and a model can read an answer from its copy"
            ));
        }
        warnings
    }
}
