//! Causal features, from a learner's earlier answers (the `user` context) and from statistics of
//! the training learners (the `species` context).
//!
//! A row's features are computed before its answer is observed, so none can leak that answer.
//! `docs/features.md` defines every feature.

mod after;
mod compute;
mod forgetting;
mod items;
mod learner_state;
mod matrix;
mod options;
mod outcomes;
mod parallel;
mod question;
mod residuals;
mod sink;
mod species;
mod target_stats;
mod user;

pub use compute::{compute_matrix, write_matrix};
pub use matrix::{Feature, FeatureGroup, FeatureKind, FeatureMatrix, FeatureTopic};
pub use options::{ConceptMetadata, OptionFeatureGroup, OptionFeaturizer};
pub use outcomes::{OutcomeCounts, log_count, logit, sigmoid};
pub use target_stats::{EncodingMode, TargetStats};

#[cfg(test)]
mod tests;
