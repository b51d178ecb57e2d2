//! From an experiment file to its results, by way of the engine's steps.

mod apply;
mod axes;
mod chain;
mod checkpoint;
mod config;
mod dataset;
mod execute;
mod experiment;
mod export;
mod place;
mod saved;
pub mod schema;
mod search;
mod sources;
mod steps;
mod trials;

pub use apply::Application;
pub use chain::{Executor, Fitting, Pipeline};
pub use config::Config;
pub use execute::State;
pub use experiment::{Choices, Experiment, Plan};
pub use export::Exit;
pub use saved::SavedModel;
pub use steps::serve;
