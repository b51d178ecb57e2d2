//! The metrics, pooled over rows. Each is a `MetricDescriptor`, listed in `registry`.
//!
//! To add one, write its descriptor, append it to `metrics!`, and add its reference value to
//! `tests/reference/metrics.json`. It must go last, since stored analyses are indexed by that order.
//! It is then in every result and comparison, and `report/metrics.rs` lists the default columns.

mod accuracy;
mod calibration;
mod classification;
mod descriptor;
mod loss;
mod ranking;
mod registry;
mod row;
mod score;
#[cfg(test)]
mod tests;

pub(super) use calibration::{CALIBRATION_BINS, calibration_bin};
pub use descriptor::Direction;
pub use registry::Metric;
pub(super) use row::ScoredRow;
pub use score::score;
