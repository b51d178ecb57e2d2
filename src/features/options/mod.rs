//! Causal features of each option of a question, for a model that scores the options one by one.

mod centroids;
mod error_stats;
mod featurizer;
mod metadata;
pub(super) mod schema;

pub use featurizer::OptionFeaturizer;
pub use metadata::ConceptMetadata;
pub use schema::OptionFeatureGroup;
