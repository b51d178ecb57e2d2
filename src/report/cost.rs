//! What a model costs, and the columns that `report.metrics` may list.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::error::hint;
use crate::eval::Metric;

/// Means over seeds and folds, measured when each step ran. What cannot be measured is `None`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Cost {
    pub parameters: Option<u64>,
    pub fit_cpu_seconds: Option<f64>,
    pub predict_microseconds: Option<f64>,
    pub peak_memory_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CostKind {
    /// How many numbers were fitted.
    Parameters,
    /// The CPU time of one fit.
    FitCpuSeconds,
    /// The CPU time to predict one test row.
    PredictMicroseconds,
    /// The most memory that a fit took.
    PeakMemoryBytes,
}

impl CostKind {
    pub const ALL: [Self; 4] =
        [Self::Parameters, Self::FitCpuSeconds, Self::PredictMicroseconds, Self::PeakMemoryBytes];

    pub fn name(self) -> &'static str {
        ["parameters", "fit_cpu_seconds", "predict_microseconds", "peak_memory_bytes"]
            [self as usize]
    }

    pub fn heading(self) -> &'static str {
        ["Parameters", "Fit (CPU s)", "Prediction (µs a row)", "Memory (MB)"][self as usize]
    }

    pub fn of(self, cost: &Cost) -> Option<f64> {
        match self {
            Self::Parameters => cost.parameters.map(|count| count as f64),
            Self::FitCpuSeconds => cost.fit_cpu_seconds,
            Self::PredictMicroseconds => cost.predict_microseconds,
            Self::PeakMemoryBytes => cost.peak_memory_bytes.map(|bytes| bytes as f64),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Measure {
    Score(Metric),
    Cost(CostKind),
}

impl Measure {
    pub fn name(self) -> &'static str {
        match self {
            Self::Score(metric) => metric.name(),
            Self::Cost(kind) => kind.name(),
        }
    }

    pub fn heading(self) -> &'static str {
        match self {
            Self::Score(metric) => metric.heading(),
            Self::Cost(kind) => kind.heading(),
        }
    }

    pub fn metric(&self) -> Option<Metric> {
        if let Self::Score(metric) = *self { Some(metric) } else { None }
    }

    pub fn cost(&self) -> Option<CostKind> {
        if let Self::Cost(kind) = *self { Some(kind) } else { None }
    }
}

impl FromStr for Measure {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let all = || Metric::ALL.map(Self::Score).into_iter().chain(CostKind::ALL.map(Self::Cost));
        let found = all().find(|measure| measure.name() == name);
        found
            .ok_or_else(|| format!("unknown value `{name}`; {}", hint(name, all().map(Self::name))))
    }
}

impl<'de> Deserialize<'de> for Measure {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
