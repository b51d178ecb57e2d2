//! Scores predictions, compares them, and checks that they could not have seen their answers.

mod analysis;
pub mod audit;
mod bootstrap;
pub mod diagnostics;
mod estimate;
mod metric;
mod ranking;
mod selection;
mod strata;

pub use analysis::{Analysis, PairedComparison, RunComparisons, compare};
pub use diagnostics::Diagnostics;
pub use estimate::{Estimate, Statistic};
pub use metric::{Metric, score};
pub use selection::RowSelection;
pub use strata::Strata;
