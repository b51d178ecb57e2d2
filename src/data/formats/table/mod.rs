//! The `table` format: one row per answer, with columns named by a mapping.

mod after;
mod choices;
mod concepts;
mod dates;
mod extras;
mod indices;
mod lists;
mod reader;
#[cfg(test)]
mod tests;
mod times;
mod wide;

pub use concepts::NO_CONCEPT;
pub use extras::{ColumnType, ColumnValues, ExtraColumn};
pub use reader::{TableReader, check_columns};
