//! The metrics, pooled over rows. Each is a `MetricDescriptor`, listed in `registry`.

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
