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
mod fitting;
mod place;
mod provenance;
pub mod reference;
mod rows;
mod saved;
pub mod schema;
mod search;
mod steps;
mod task;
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
