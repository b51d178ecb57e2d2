//! The models: the trait that they implement, the registry, and the built-in kinds.

mod api;
pub mod candidates;
mod footprint;
mod interpreter;
mod kept_loss;
mod kinds;
mod parameters;
mod record;
mod registry;
pub mod saved;
mod search_space;
mod sources;
mod support;

#[cfg(test)]
mod leaky;

pub use api::{
    Fit, FitMethod, Model, ModelInput, Needs, PredictionTarget, Predictor, Saved, SmokeTest,
    TRAINING_DIR, predictor,
};
pub use footprint::TrainingSizes;
pub use interpreter::{Installation, Interpreter};
pub use kinds::external::torch::notebook;
pub use kinds::language::llm;
pub use parameters::Parameters;
pub use record::{Choices, FitRecord};
pub use registry::{ModelKind, ModelSpec};
pub use sources::Sources;
pub use support::language::TOKENS_FILE;
pub use support::tabular::FeatureSpec;
