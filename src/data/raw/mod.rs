//! The table that every format is read into, before it is ordered and split.

mod interner;
mod table;
mod warnings;

pub use interner::Interner;
pub use table::{RawTable, SortKey, SplitHint};
pub use warnings::DataWarnings;
