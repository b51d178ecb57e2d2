//! The trait that a data format implements.

use anyhow::Result;

use super::mapping::Mapping;
use crate::data::io::DataFile;
use crate::data::options::{SplitName, TimeUnit};
use crate::data::raw::RawTable;

/// What the columns of candidates are called.
#[derive(Clone, Copy, PartialEq)]
pub enum ColumnNames {
    /// As in the answers.
    Mapped,
    /// By their roles, such as `learner`, where the answers came through a query.
    Own,
}

/// Reads the files of one data set into a [`RawTable`]. Ordering and splitting come afterwards, and
/// are the same for every format.
pub trait FormatReader<'a> {
    /// The mapping that `data.mapping` and `data.columns` override, or `None` if the format does
    /// not accept those keys.
    fn default_columns() -> Option<Mapping>
    where
        Self: Sized,
    {
        None
    }

    /// `columns` has been validated, or is empty if the format accepts no mapping.
    fn new(columns: &'a Mapping) -> Self
    where
        Self: Sized;

    /// Appends one file's rows to `table`. `split` is the split that the file was given for.
    fn read(
        &mut self,
        file: DataFile,
        split: Option<SplitName>,
        table: &mut RawTable,
    ) -> Result<()>;

    /// Appends a table of questions without answers, after every file has been read. Each gets the
    /// right answer as a placeholder, and no `order`.
    fn read_candidates(
        &mut self,
        file: DataFile,
        names: ColumnNames,
        table: &mut RawTable,
    ) -> Result<()>;

    /// Completes the columns that depend on all the rows. Returns the mapping with everything that
    /// was inferred made explicit, so that `cb predict` reads new files in the same way, and
    /// sets `time_unit` to what that needs.
    fn finish(
        self: Box<Self>,
        _table: &mut RawTable,
        _time_unit: &mut Option<TimeUnit>,
    ) -> Result<Option<Mapping>> {
        Ok(None)
    }
}
