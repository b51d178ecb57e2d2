//! Scores predictions, compares runs, and audits models for leakage.

mod analysis;
pub mod audit;
mod bootstrap;
mod comparison;
pub mod confused_items;
pub mod diagnostics;
mod estimate;
mod metric;
pub mod monitored;
mod replicates;
mod selection;
mod strata;
pub mod trace;

pub use analysis::Analysis;
pub use comparison::{PairedComparison, RunComparisons, compare};
pub use diagnostics::Diagnostics;
pub use estimate::{Estimate, ReplicateStats};
pub use metric::{Direction, Metric, SLICE_METRICS, score};
pub use selection::{RowSelection, hide_answers};
pub use strata::Strata;
