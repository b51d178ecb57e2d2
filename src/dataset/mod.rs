//! The prepared data: columnar, memory-mapped, and contiguous for each learner.

mod column;
mod descriptions;
mod entity;
mod groups;
mod names;
mod prediction;
mod sets;
mod split;
mod vectors;

pub use cb_runtime::{
    ABSENT, Answer, ConceptId, ItemId, Layout, NONE_OF_THE_ABOVE, OptionId, Question,
    TAXONOMIC_RANKS, TagId,
};
pub use column::{Column, ColumnWriter};
pub use descriptions::{Descriptions, Texts};
pub use entity::{ByEntity, Entity};
pub use groups::Groups;
pub use names::{Sizes, StringTable, Vocabulary, VocabularyPaths};
pub use prediction::Prediction;
pub use sets::ConceptSets;
pub use split::{Columns, History, Split};
pub use vectors::{Precision, VectorShape, Vectors};
