//! How an audit ends.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AuditOutcome {
    /// Which prediction moved, under which perturbation, and what to look for in the model's code.
    pub leak: Option<String>,
    /// The largest change in a probability that should not have changed.
    pub largest_shift: f32,
}

impl AuditOutcome {
    /// The outcome of two audits of one model.
    pub fn merge(self, other: Self) -> Self {
        let largest_shift = self.largest_shift.max(other.largest_shift);
        Self { leak: self.leak.or(other.leak), largest_shift }
    }
}

/// Why an audit ends early.
pub enum EarlyExit {
    /// What was seen, and the size of the shift that showed it.
    Leak {
        evidence: String,
        size: f32,
    },
    Error(anyhow::Error),
}

impl From<anyhow::Error> for EarlyExit {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}
