//! The names of the splits, and the values of the keys that say how data is read and split.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::dataset::Entity;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Splitting {
    /// Hold out whole learners.
    #[default]
    Learner,
    /// Hold out each learner's last answers, whatever their dates.
    Time,
    /// Train on the past and test on the future, as divided by `data.cutoffs`.
    Date,
    /// Hold out whole learners, and score only their answers to items that training never saw.
    Item,
    /// The same for concepts.
    Concept,
}

impl Splitting {
    /// What the held-out rows are new in, besides their learners.
    pub fn held_out_entity(self) -> Option<Entity> {
        match self {
            Self::Item => Some(Entity::Item),
            Self::Concept => Some(Entity::Concept),
            Self::Learner | Self::Time | Self::Date => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MultiConcept {
    /// A set of concepts is one concept, unrelated to its members.
    #[default]
    Joint,
    /// Models see the members of a set, and share evidence through them.
    Shared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TimeUnit {
    /// Days, as spreadsheets count them.
    Days,
    /// Seconds.
    S,
    /// Milliseconds.
    Ms,
    /// Microseconds.
    Us,
    /// Nanoseconds.
    Ns,
}

impl TimeUnit {
    /// The second and its fractions, longest first.
    pub const OF_CLOCKS: [Self; 4] = [Self::S, Self::Ms, Self::Us, Self::Ns];

    pub fn to_seconds(self, count: f64) -> f64 {
        match self {
            // A fraction of a day has few decimals, and stands for a whole second.
            Self::Days => (count * 86_400.0).round(),
            Self::S => count,
            Self::Ms => count / 1e3,
            Self::Us => count / 1e6,
            Self::Ns => count / 1e9,
        }
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Days => "days",
            Self::S => "seconds",
            Self::Ms => "milliseconds",
            Self::Us => "microseconds",
            Self::Ns => "nanoseconds",
        }
    }
}

/// The keys of `data` that follow the evidence in the files unless they are set. A saved model keeps
/// what they came to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inferable {
    pub collapse_repeats: Option<bool>,
    pub collapse_ties: Option<bool>,
    pub answer_times: Option<bool>,
    pub time_unit: Option<TimeUnit>,
    pub encoding: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SplitName {
    Train,
    Val,
    Test,
}

impl SplitName {
    pub const ALL: [Self; 3] = [Self::Train, Self::Val, Self::Test];

    /// Parses any common spelling, such as `valid` or `dev`, ignoring case.
    pub fn named(word: &str) -> Option<Self> {
        match word.to_lowercase().as_str() {
            "train" | "training" => Some(Self::Train),
            "val" | "valid" | "validation" | "dev" => Some(Self::Val),
            "test" | "testing" => Some(Self::Test),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Train => "train",
            Self::Val => "val",
            Self::Test => "test",
        }
    }
}

impl fmt::Display for SplitName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
