//! Scores predictions, compares runs, and audits models for leakage.

mod analysis;
pub mod audit;
mod bootstrap;
mod comparison;
pub mod confused_items;
pub mod diagnostics;
mod estimate;
mod familiarity;
mod gaps;
mod metric;
pub mod monitored;
pub mod nemenyi;
mod replicates;
mod selection;
#[cfg(test)]
mod simulation;
mod slices;
mod strata;
pub mod student;
pub mod trace;

pub use analysis::Analysis;
pub use comparison::{PairedComparison, RunComparisons, compare};
pub use diagnostics::Diagnostics;
pub use estimate::{Estimate, ReplicateStats};
pub use familiarity::Familiarity;
pub use gaps::Gap;
pub use metric::{Direction, Metric, score};
pub use selection::{RowSelection, hide_answers};
pub use slices::{SLICE_METRICS, Slice, SliceGroup};
pub use strata::Strata;
