//! Concurrent work that can fail.

use anyhow::Result;

use crate::engine::{StepError, fan_out};

/// Like [`fan_out`], but gives every value or one error: a failure, rather than a cancellation
/// that the failure caused.
pub fn try_fan_out<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let mut results = fan_out(items, work);
    let is_failure =
        |error: &anyhow::Error| !matches!(error.downcast_ref(), Some(StepError::Cancelled));
    if let Some(cause) = results.iter().position(|result| result.as_ref().is_err_and(is_failure)) {
        results.swap(0, cause);
    }
    results.into_iter().collect()
}
