//! The exit status of a command.

use crate::engine::StepError;

/// Ordered by severity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done = 0,
    /// A job failed, or a model leaks.
    Failed = 1,
    BadInput = 2,
}

impl From<&StepError> for Exit {
    fn from(error: &StepError) -> Self {
        if matches!(error, StepError::BadInput(_)) { Self::BadInput } else { Self::Failed }
    }
}
