//! Causal features of each option of a question, for a model that scores the options one by one.

mod centroids;
mod context;
mod error_stats;
mod schema;

pub use centroids::{CentroidDistances, ClassCentroids, distance};
pub use context::{ConceptMetadata, OptionContext};
pub use error_stats::ErrorStats;
pub use schema::{BaseOptionFeatures, ImageOptionFeatures, OptionFeatureGroup};
