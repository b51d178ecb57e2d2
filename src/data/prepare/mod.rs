//! From source files to the training, validation and test splits on disk.

mod answer_times;
mod assign;
mod candidates;
mod histories;
mod leaky_columns;
mod members;
mod options;
mod repeats;
mod splits;
mod taxonomy;
#[cfg(test)]
mod tests;

pub use options::PrepareOptions;
pub use splits::{DataSummary, SOURCE_ROWS, SourceFiles, prepare};
pub use taxonomy::{COMMON_NAMES, Taxonomy};
