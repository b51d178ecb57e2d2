//! Reads a caller's row as `cb` read the training data, and gives its names their ids.

mod attributes;
mod choices;
mod clock;
mod names;
mod reader;
mod schema;
mod values;
mod vectors;

pub use attributes::{Attribute, Source};
pub use choices::Choices;
pub use clock::{Clock, Durations, LastAnswer, shown_time};
pub use names::{
    Vocabulary, is_joined_numbers, means_missing, name_order, normalize_id, spellings,
};
pub(crate) use reader::{Progress, ReadRow, Reader};
pub use schema::{AfterColumn, Concepts, Schema};
pub use vectors::{ImageShape, NewEasiness};
