//! From source files to the training, validation and test splits on disk.

mod answers;
mod assign;
mod candidates;
mod histories;
#[cfg(test)]
mod leak_tests;
mod leaks;
mod members;
mod options;
mod shown_times;
mod splits;
mod taxonomy;
#[cfg(test)]
mod tests;

pub use answers::SourceFiles;
pub use leaks::{Leak, LeakAction, LeakKind};
pub use options::PrepareOptions;
pub use splits::{DataSummary, SOURCE_ROWS, prepare};
pub use taxonomy::{COMMON_NAMES, Taxonomy};
