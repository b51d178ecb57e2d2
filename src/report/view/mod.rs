//! The results selected, ordered and formatted for display.
//!
//! The serialized field names are the variables of users' templates, and must not change.

mod details;
mod figures;
mod format;
mod scores;
mod summary;
mod tables;

pub use details::DetailSections;
pub use scores::{ScoreCell, ScoreTable};
pub use summary::SummarySections;
