//! The models: the trait that they implement, the registry, and the built-in kinds.

mod api;
mod kinds;
pub mod manifest;
mod registry;
mod sources;
mod support;

#[cfg(test)]
mod leaky;

pub use api::{Fit, Learning, Model, ModelInput, Needs, Saved, TRAINING, Task};
pub use kinds::language::llm;
pub use registry::{ModelKind, ModelSpec};
pub use sources::Sources;
pub use support::language::TOKENS;
