//! Drives the built `cb` as a user would. One binary, since each one more would be linked anew.

mod cache;
mod commands;
mod config;
mod data;
mod features;
mod fingerprints;
mod models;
mod pretrained;
mod real_data;
mod report;
mod splits;
mod support;
mod sweeps;
