//! Scores predictions, compares them, and checks that they could not have seen their answers.

mod analysis;
pub mod audit;
mod bootstrap;
mod estimate;
mod metric;
pub mod profile;
mod ranking;
mod selection;
mod strata;

pub use analysis::{Analysis, Standing, Versus, compare};
pub use estimate::{Estimate, Statistic};
pub use metric::{Metric, score};
pub use selection::Selection;
pub use strata::Strata;
