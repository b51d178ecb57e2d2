//! The features of each option in a whole split. `cb_runtime` computes those of one option.

mod centroids;
mod featurizer;
pub mod metadata;

pub use featurizer::OptionFeaturizer;
