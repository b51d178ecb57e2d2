//! What the sequence models share: batches, the loops over them, and embeddings.

mod batch;
mod embeddings;
mod model;
mod option_features;
mod windows;

pub use batch::{SequenceBatch, SequenceData, taxon_count};
pub use embeddings::{InteractionEmbedding, ItemEmbedding, RaschEmbedding, log2_bins};
pub use model::{SequenceModel, SequenceNetwork, frequent_items, network_needs, repeated_items};
pub use option_features::option_features;
pub use windows::{check_history, predict, train};
