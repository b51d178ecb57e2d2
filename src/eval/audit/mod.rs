//! Tests a trained model for leakage by perturbing inputs that it must not depend on.
//!
//! Copies of held-out histories are predicted again with answers changed, with later rows removed,
//! among other learners and under other names. `docs/audit.md` describes the method and its limits.

mod after_values;
mod agreement;
mod auditor;
mod cause;
mod lookup;
mod probes;
mod screen;
mod small_leaks;
#[cfg(test)]
mod tests;
mod variant;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use self::auditor::Auditor;
use crate::dataset::{Prediction, Split};

/// The largest shift that rounding can explain. TF32 on a GPU gives about 2e-4.
const MAX_NOISE: f32 = 1e-3;
/// The smallest shift whose direction counts: a few times the spacing of `f32` values near 1.
const MIN_SHIFT: f32 = 5e-7;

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

/// Predicts a perturbed split, given each row's index in the original split.
pub type PredictFn<'a> = &'a dyn Fn(Split, &[u32]) -> Result<Prediction>;

/// About how many rows one call to the model may have.
#[derive(Clone, Copy)]
pub struct RowBudget(usize);

impl RowBudget {
    /// For a model whose time is proportional to the rows: all calls together then cost little
    /// more than predicting `split` once.
    pub fn in_process(split: &Split) -> Self {
        Self((split.rows() / 4).clamp(400, 8_000))
    }

    /// For a user's program, which takes longer to start than to predict thousands of rows.
    pub fn program(split: &Split) -> Self {
        Self((split.rows() / 2).clamp(20_000, 50_000))
    }

    /// The most scored rows that are kept of the longest history.
    fn longest_history(self) -> usize {
        2 * self.0
    }
}

/// Why an audit ends early.
enum EarlyExit {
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

/// Audits a model on `split`. `scored` is the prediction that its scores come from, if one exists.
pub fn audit(
    split: &Split,
    scored: Option<&Prediction>,
    budget: RowBudget,
    predict: PredictFn,
) -> Result<AuditOutcome> {
    let mut auditor = Auditor::new(split, predict);
    let (leak, size) = match auditor.run(scored, budget) {
        Ok(()) => (None, 0.0),
        Err(EarlyExit::Leak { evidence, size }) => (Some(evidence), size),
        Err(EarlyExit::Error(error)) => return Err(error),
    };
    Ok(AuditOutcome { leak, largest_shift: auditor.largest_shift.max(size) })
}
