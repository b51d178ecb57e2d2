//! What a model needs to predict one answer after another: no native library, thread or file.
//!
//! `cb` computes its training features with this code, so they cannot drift from a shipped model's.

pub mod features;
mod layout;
mod question;

pub use layout::{Layout, TAXONOMIC_RANKS};
pub use question::{
    ABSENT, Answer, ConceptId, ItemId, NONE_OF_THE_ABOVE, OptionId, Question, TagId,
};
