//! Tests a trained model for leakage by perturbing inputs that it must not depend on.
//!
//! Copies of held-out histories are predicted again with answers changed, with later rows removed,
//! among other learners and under other names. `docs/audit.md` describes the method and its limits.

mod after_values;
mod agreement;
mod auditor;
mod budget;
mod cause;
mod hidden;
mod lookup;
mod outcome;
mod probes;
mod screen;
mod small_leaks;
#[cfg(test)]
mod tests;
mod thresholds;
mod variant;

pub use auditor::audit;
pub use budget::RowBudget;
pub use hidden::audit_hidden;
pub use outcome::AuditOutcome;
