//! The data formats. Each is one implementation of `FormatReader`, listed in `registry`.
//!
//! A format only appends answers to a `RawTable`. Ordering, splitting, the checks for leaks and
//! caching then apply as to any other.
//!
//! A new number or category needs no code, since users map it as `extra` or `after`. A column with
//! a meaning of its own, as `feedback` has, needs its key in `Mapping` and `ROLES`, its index in
//! `table/indices.rs`, a line in `table/reader.rs`, a line in `dataset/split.rs`'s `columns!`, and
//! a field of the runtime's `Question` or `Answer`. If it is part of the answer, `make_candidates`
//! and `flip_answer` must change it, which is how the audit covers it.

mod advice;
mod cleverbirds;
mod mapping;
mod mapping_file;
mod reader;
mod registry;
mod result_columns;
mod sequences;
mod table;

pub use advice::identifier;
pub use cleverbirds::check_cleverbirds_columns;
pub use mapping::{Mapping, WithoutConcept};
pub use mapping_file::MappingFile;
pub(super) use reader::ColumnNames;
pub use registry::Format;
pub use result_columns::ResultColumns;
pub use table::{ColumnType, ColumnValues, ExtraColumn, NO_CONCEPT, check_columns};
