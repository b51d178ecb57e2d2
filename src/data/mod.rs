//! Turns users' files, or the simulator, into splits.

mod assign;
mod config;
mod describe;
mod file;
pub mod layout;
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
pub use describe::Description;
pub use mapping::Mapping;
pub use predictions::write_predictions;
pub use prepare::{Reader, Recipe, Source, Summary, prepare};
pub use taxonomy::Taxonomy;
