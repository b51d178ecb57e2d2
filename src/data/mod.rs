//! Turns users' files, or the simulator, into splits.

mod assign;
mod config;
mod describe;
pub mod exchange;
mod file;
mod interner;
pub mod layout;
mod mapping;
mod npz;
mod output;
pub mod photos;
mod predictions;
mod prepare;
mod sequences;
mod sheet;
pub mod simulator;
mod table;
mod taxonomy;
mod tracks;

pub use config::{DataConfig, Format, SplitName};
pub use describe::DataStatistics;
pub use predictions::write_predictions;
pub use prepare::{DataSummary, PrepareOptions, SourceFiles, check_columns, prepare};
pub use taxonomy::{COMMON_NAMES, Taxonomy};
