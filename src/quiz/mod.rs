//! Answers to a quiz: columnar, memory-mapped, and contiguous for each learner.

mod column;
mod names;
mod photos;
mod prediction;
mod question;
mod split;

pub use column::{Column, ColumnWriter};
pub use names::{Names, Naming, Sizes, Vocabulary};
pub use photos::{PhotoShape, Photos, Precision};
pub use prediction::Prediction;
pub use question::{ABSENT, Answer, ConceptId, ItemId, NOTA, OptionId, Question, TagId};
pub use split::{Columns, History, Layout, Split};
