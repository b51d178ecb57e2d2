//! File types and file names: CSV, JSON, parquet, Excel and NPZ.

mod cell;
mod delimited;
mod dialect;
mod file_kind;
mod header_finder;
mod json_reader;
pub mod layout;
pub mod npz;
mod parquet_reader;
mod parquet_writer;
pub mod query_result;
mod quotes;
mod read;
mod rewind;
mod row;
mod text;
mod workbook;

pub use cb_runtime::reading::{means_missing, normalize_id};
pub use cell::Cell;
pub use file_kind::FileKind;
pub use header_finder::{HeaderFinder, mentions};
pub use parquet_writer::ParquetWriter;
pub use read::{read_rows, read_whole_rows};
pub use row::{ColumnSpec, SourceColumn, SourceRow, Typing};
pub use text::{DataFile, LegacyEncoding, read_error};
