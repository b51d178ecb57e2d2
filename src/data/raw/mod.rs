//! The table that every format is read into, before it is ordered and split.

mod interner;
mod messages;
mod table;

pub use interner::Interner;
pub use messages::CountedMessages;
pub use table::{GroupColumn, RawTable, SortKey, SplitHint};
