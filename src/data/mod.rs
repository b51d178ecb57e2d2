//! Turns users' files, or the simulator, into splits.

mod assign;
pub mod cleverbirds;
mod config;
mod file;
mod mapping;
mod npz;
pub mod photos;
mod predictions;
mod prepare;
mod sequences;
mod sheet;
pub mod simulator;
mod table;
mod taxonomy;
mod tracks;

pub use config::{DataConfig, Format, Role};
pub use mapping::Mapping;
pub use predictions::write_predictions;
pub use prepare::{Reader, Recipe, Source, Summary, prepare};
