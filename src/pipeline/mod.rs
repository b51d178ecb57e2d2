//! From an experiment file to its results, by way of the engine's steps.

mod apply;
mod asking;
mod axes;
mod chain;
mod checkpoint;
mod comparison;
mod config;
mod dataset;
mod execute;
mod experiment;
mod export;
mod place;
mod provenance;
pub mod reference;
mod saved;
pub mod schema;
mod search;
mod sources;
mod steps;
mod tracking;
mod trials;

pub use apply::Application;
pub use asking::Quote;
pub use chain::{Executor, Fitting, Pipeline};
pub use config::Config;
pub use execute::State;
pub use experiment::{Choices, Experiment, Plan};
pub use export::Exit;
pub use saved::SavedModel;
pub use steps::serve;
pub use tracking::conclude;
