//! From an experiment to its results, through the engine's cached steps.
//!
//! Each layer has one type that holds the layer below: [`Context`], [`Datasets`], [`Models`] and
//! [`Runner`].

mod context;
pub mod data;
mod exit;
mod git;
#[cfg(test)]
mod leak_tests;
pub mod model;
mod parallel;
pub mod results;
pub mod run;

pub use context::{Context, Executor};
pub use data::Datasets;
pub use exit::Exit;
pub use model::Models;
pub use run::Runner;
