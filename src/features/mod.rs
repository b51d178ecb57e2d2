//! The features of whole splits. `cb_runtime::features` computes those of one row.

mod compute;
mod easiness;
mod matrix;
mod options;
mod parallel;
mod ridge;
mod target_stats;
#[cfg(test)]
mod tests;

pub use cb_runtime::features::options::{ConceptMetadata, OptionFeatureGroup};
pub use cb_runtime::features::{
    Feature, FeatureGroup, FeatureKind, FeatureTopic, OutcomeCounts, sigmoid,
};
pub use compute::{compute_matrix, write_matrix};
pub use easiness::EasinessModel;
pub use matrix::FeatureMatrix;
pub use options::{OptionFeaturizer, metadata};
pub use target_stats::{EncodingMode, TargetStats};
