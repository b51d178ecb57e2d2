//! `cb` runs knowledge-tracing experiments: cached, parallel and audited for leaks.
//!
//! The command line is the interface; `docs/architecture.md` describes the inside.

mod cli;
mod config;
mod data;
mod engine;
mod error;
mod eval;
mod features;
mod files;
mod json;
mod models;
mod nn;
mod pipeline;
mod quiz;
mod remote;
mod report;
mod rng;
mod sweep;

pub use cli::main;
