//! What defines a metric.

use std::ops::RangeInclusive;

use super::row::{ClassifiedRow, ScoredRow};
use crate::eval::estimate::Estimate;

/// Everything that scoring, sweeps, the schema and the report need to know about a metric.
pub struct MetricDescriptor {
    /// The name in configs and results. Users' files depend on it.
    pub name: &'static str,
    /// The column heading in reports.
    pub heading: &'static str,
    /// One sentence for the report's glossary and the JSON Schema.
    pub description: &'static str,
    pub direction: Direction,
    /// The possible values. Confidence intervals are clamped to it.
    pub range: RangeInclusive<f64>,
    pub computation: Computation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    HigherIsBetter,
    LowerIsBetter,
}

pub enum Computation {
    /// Scores predictions of learners' answers. Takes the rows, sorted by `p_correct`, and the
    /// number of learners. Returns `None` where the metric is undefined.
    Answers(fn(&[ScoredRow], usize) -> Option<Estimate>),
    /// Scores an image classifier: the metric is the fraction of rows for which this is true.
    Classifier(fn(&ClassifiedRow) -> bool),
}
