//! File types and file names: CSV, JSON Lines, parquet and NPZ.

mod cell;
mod delimited;
mod json_lines;
pub mod layout;
pub mod npz;
mod parquet_reader;
mod parquet_writer;
mod read;
mod row;
mod text;

pub use cell::{Cell, means_missing, normalize_id};
pub use parquet_writer::ParquetWriter;
pub use read::read_rows;
pub use row::{ColumnSpec, SourceRow};
pub use text::{open_text, read_error};
