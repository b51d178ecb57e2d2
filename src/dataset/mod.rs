//! The prepared data: columnar, memory-mapped, and contiguous for each learner.

mod column;
mod images;
mod names;
mod prediction;
mod question;
mod sets;
mod split;

pub use column::{Column, ColumnWriter};
pub use images::{ImageFeatures, ImageShape, Precision};
pub use names::{Sizes, StringTable, Vocabulary, VocabularyPaths};
pub use prediction::Prediction;
pub use question::{
    ABSENT, Answer, ConceptId, ItemId, NONE_OF_THE_ABOVE, OptionId, Question, TagId,
};
pub use sets::ConceptSets;
pub use split::{Columns, History, Layout, Split, TAXONOMIC_RANKS};
