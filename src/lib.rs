//! `cb` runs knowledge-tracing experiments: cached, parallel and audited for leaks.
//!
//! The command line is the interface. To give it a kind of model of your own, implement [`Model`]
//! and call [`main_with`], as `examples/recency` does. `docs/architecture.md` describes the inside.

#![warn(missing_docs)]

mod api;
mod cli;
mod config;
mod content;
mod data;
mod dataset;
mod engine;
mod error;
mod eval;
mod experiment;
mod features;
mod files;
mod json;
mod linux;
mod llm;
mod messages;
mod models;
mod native;
mod nn;
mod observe;
mod pipeline;
mod plural;
mod remote;
mod report;
mod rng;
mod server;
mod steps;
mod sweep;
mod track;

pub use api::{Answer, Forecast, Kind, Model, Question, Training};
pub use cli::{main, main_with};
#[doc(hidden)]
pub use engine::CountingAllocator;
