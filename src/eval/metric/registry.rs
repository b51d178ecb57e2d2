//! The list of metrics.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::json;

use super::descriptor::{Computation, Direction, MetricDescriptor};
use super::row::ScoredRow;
use crate::eval::estimate::Estimate;

/// Defines `Metric`, with one variant for each descriptor.
macro_rules! metrics {
    ($($variant:ident => $descriptor:expr,)*) => {
        /// Identifies a metric. Serialized as its descriptor's name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Metric {
            $($variant,)*
        }

        impl Metric {
            const NAMES: &[&str] = &[$($descriptor.name,)*];
            pub const ALL: [Self; Self::NAMES.len()] = [$(Self::$variant,)*];

            pub fn descriptor(self) -> &'static MetricDescriptor {
                match self {
                    $(Self::$variant => &$descriptor,)*
                }
            }
        }
    };
}

// Only append to this list: stored analyses keep their influences in this order.
metrics! {
    McAccuracy => super::accuracy::MC_ACCURACY,
    McIncorrectAccuracy => super::accuracy::MC_INCORRECT_ACCURACY,
    McDistractorAccuracy => super::accuracy::MC_DISTRACTOR_ACCURACY,
    MacroAccuracy => super::accuracy::MACRO_ACCURACY,
    ErrorAp => super::ranking::ERROR_AP,
    Auc => super::ranking::AUC,
    Accuracy => super::accuracy::ACCURACY,
    Brier => super::loss::BRIER,
    LogLoss => super::loss::LOG_LOSS,
    McLogLoss => super::loss::MC_LOG_LOSS,
    Ece => super::calibration::ECE,
    Top1Accuracy => super::classification::TOP1_ACCURACY,
    Top5Accuracy => super::classification::TOP5_ACCURACY,
    OptionAccuracy => super::classification::OPTION_ACCURACY,
    Rmse => super::loss::RMSE,
}

impl Metric {
    /// The name in configs and results.
    pub fn name(self) -> &'static str {
        self.descriptor().name
    }

    /// The column heading in reports.
    pub fn heading(self) -> &'static str {
        self.descriptor().heading
    }

    /// The value, negated if necessary so that higher is better.
    pub fn objective(self, value: f64) -> f64 {
        match self.descriptor().direction {
            Direction::HigherIsBetter => value,
            Direction::LowerIsBetter => -value,
        }
    }

    /// The values within `margin` of `mean` that it can have.
    pub fn interval(self, mean: f64, margin: f64) -> [f64; 2] {
        let range = &self.descriptor().range;
        [(mean - margin).max(range.start().min(mean)), (mean + margin).min(range.end().max(mean))]
    }

    /// Whether it scores an image classifier rather than predictions of answers.
    pub fn is_for_classifiers(self) -> bool {
        matches!(self.descriptor().computation, Computation::Classifier(_))
    }

    /// The metric on rows sorted by `p_correct`, or `None` where it is undefined.
    pub(in crate::eval) fn estimate(self, rows: &[ScoredRow], learners: usize) -> Option<Estimate> {
        match self.descriptor().computation {
            Computation::Answers(compute) => compute(rows, learners),
            Computation::Classifier(_) => None,
        }
    }
}

impl Serialize for Metric {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Metric {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        let metric = Self::ALL.into_iter().find(|metric| metric.name() == name);
        metric.ok_or_else(|| de::Error::unknown_variant(&name, Self::NAMES))
    }
}

impl JsonSchema for Metric {
    fn schema_name() -> Cow<'static, str> {
        "Metric".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let variants = Self::ALL.map(|metric| {
            let MetricDescriptor { name, description, .. } = metric.descriptor();
            json!({ "description": description, "type": "string", "const": name })
        });
        json_schema!({ "oneOf": variants.as_slice() })
    }
}
