//! Causal features, from a learner's earlier answers and from statistics of the training learners.
//!
//! `docs/features.md` defines every feature.

mod after;
mod feature;
mod forgetting;
mod items;
mod learner_state;
pub mod options;
mod outcomes;
mod question;
mod residuals;
mod sink;
mod species;
mod state;
mod target_encoding;
mod user;

pub use feature::{Feature, FeatureGroup, FeatureKind, FeatureTopic};
pub use learner_state::LearnerState;
pub use outcomes::{OutcomeCounts, OutcomeHistory, log_count, logit, sigmoid};
pub use sink::{AvailableColumns, Sink};
pub use state::{FeatureSource, FeatureState};
pub use target_encoding::{
    AnswerCounts, AttemptContext, Easiness, FOLDS, MIN_ITEM_ANSWERS, SMOOTHING, StatKey,
    StoredCounts, TargetEncoder, predict_easiness,
};
