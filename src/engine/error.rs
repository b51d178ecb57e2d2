//! The error type of a step.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::BadInput;

/// Why a step has no artifact. It is `Clone`, because every caller that waits for the step gets it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum StepError {
    BadInput(String),
    Failed(String),
    /// A model failed its audit, and was stopped for that.
    Leaks(String),
    Cancelled,
    Interrupted,
    /// Holds the kind of the step.
    NotCached(String),
}

impl StepError {
    /// Whether the step was skipped or interrupted, so that it is unknown whether it would succeed.
    pub fn is_inconclusive(&self) -> bool {
        !matches!(self, Self::BadInput(_) | Self::Failed(_) | Self::Leaks(_))
    }
}

impl fmt::Display for StepError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BadInput(message) | Self::Failed(message) | Self::Leaks(message) => {
                formatter.write_str(message)
            }
            Self::Cancelled => formatter.write_str("another job failed, and --fail-fast is on"),
            Self::Interrupted => formatter.write_str("interrupted"),
            Self::NotCached(kind) => write!(formatter, "the {kind} step is not cached"),
        }
    }
}

impl std::error::Error for StepError {}

impl From<anyhow::Error> for StepError {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast_ref::<Self>() {
            Some(step_error) => step_error.clone(),
            None if error.is::<BadInput>() => Self::BadInput(format!("{error:#}")),
            None => Self::Failed(format!("{error:#}")),
        }
    }
}
