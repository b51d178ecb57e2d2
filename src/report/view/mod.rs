//! The results selected, ordered and formatted for display.
//!
//! The serialized field names are the variables of users' templates, and must not change.

mod appendix;
mod benchmark;
mod cell;
mod details;
mod figures;
mod finding;
mod format;
mod grid;
mod latex;
mod paper;
mod scores;
mod slices;
mod summary;
mod tables;

pub use benchmark::{BenchmarkSections, Matrix, critical_difference};
pub use cell::ScoreCell;
pub use details::DetailSections;
pub use finding::Finding;
pub use format::{separated_count, signed, with_separators};
pub use grid::{DetailTable, decimal};
pub use latex::Table;
pub use scores::ScoreTable;
pub use summary::{RunProblem, SummarySections};
