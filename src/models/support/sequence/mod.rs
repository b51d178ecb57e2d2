//! What the sequence models share: batches, the loops over them, and embeddings.

mod batch;
mod candidates;
mod embeddings;
mod items;
mod model;
mod option_features;
mod practice;
mod windows;

pub use batch::{SequenceBatch, SequenceData, taxon_count};
pub use candidates::Candidates;
pub use embeddings::{Difficulty, InteractionEmbedding, RaschEmbedding, TimeEmbeddings, log2_bins};
pub use items::{ItemEmbedding, ItemPenalty, frequent_items, repeated_items};
pub use model::{SequenceModel, SequenceNetwork, network_needs};
pub use option_features::option_features;
pub use windows::{check_history, predict, train};
