//! The results selected, ordered and formatted for display.
//!
//! The serialized field names are the variables of users' templates, and must not change.

mod benchmark;
mod details;
mod figures;
mod format;
mod latex;
mod scores;
mod summary;
mod tables;

pub use benchmark::{BenchmarkSections, Matrix};
pub use details::DetailSections;
pub use scores::{ScoreCell, ScoreTable};
pub use summary::{RunProblem, SummarySections};
