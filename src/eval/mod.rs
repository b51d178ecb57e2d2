//! Scores predictions, and checks that they could not have seen their answers.

pub mod audit;
mod estimate;
mod metric;
mod ranking;
mod selection;

pub use estimate::{Estimate, Statistic};
pub use metric::{Metric, score};
pub use selection::Selection;
