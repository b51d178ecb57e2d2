//! The data formats. Each is one implementation of `FormatReader`, listed in `registry`.

mod advice;
mod cleverbirds;
mod mapping;
mod mapping_file;
mod reader;
mod registry;
mod result_columns;
mod sequences;
mod table;

pub use cleverbirds::check_cleverbirds_columns;
pub use mapping::{Mapping, WithoutConcept};
pub use mapping_file::MappingFile;
pub(super) use reader::ColumnNames;
pub use registry::Format;
pub use result_columns::ResultColumns;
pub use table::{ColumnType, ColumnValues, ExtraColumn, NO_CONCEPT, check_columns};
