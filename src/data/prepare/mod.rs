//! From source files to the training, validation and test splits on disk.

mod answers;
mod assign;
mod assignment;
mod calendar;
mod candidates;
mod cold_start;
mod histories;
#[cfg(test)]
mod leak_tests;
mod leaks;
mod members;
mod options;
mod rotation;
mod shown_times;
mod side;
mod splits;
mod taxonomy;
#[cfg(test)]
mod tests;
mod totals;

pub use answers::SourceFiles;
pub use assign::DEFAULT_FOLDS;
pub use leaks::{Leak, LeakAction, LeakKind};
pub use options::{PrepareOptions, Refit};
pub use side::{SideFiles, SideRows, SideTable};
pub use splits::{CONCEPT_NAMES, DESCRIPTIONS, DataSummary, EDGES, GROUPS, SOURCE_ROWS, prepare};
pub use taxonomy::Taxonomy;
pub use totals::Totals;
