//! Finds answers that the data gives away, and repairs or refuses it.
//!
//! The evidence is all the rows, before they are split, so every fold gets the same repairs.

mod aggregates;
mod agreement;
mod baseline;
mod column;
pub(super) mod copies;
pub(super) mod extra_columns;
mod leak;
pub(super) mod overlap;
pub(super) mod pauses;
pub(super) mod rounded_ids;
mod row_values;

pub use leak::{Leak, LeakAction, LeakKind};
