//! From an experiment file to its results, by way of the engine's steps.

mod apply;
mod asking;
mod chain;
mod checkpoint;
mod comparison;
mod dataset;
mod execute;
mod export;
mod fitting;
mod place;
mod provenance;
mod rows;
mod saved;
mod task;
mod tracking;
mod trials;

pub use apply::Application;
pub use asking::Quote;
pub use chain::{Executor, Fitting, Pipeline};
pub use execute::State;
pub use export::Exit;
pub use saved::SavedModel;
pub use tracking::conclude;
