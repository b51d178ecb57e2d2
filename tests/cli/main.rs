//! Drives the built `cb` as a user would. One binary, since each one more would be linked anew.

mod after_columns;
mod audit;
mod cache;
mod cache_commands;
mod command;
mod commands;
mod config;
mod data;
mod download;
mod faults;
mod features;
mod files;
mod fingerprints;
mod images;
mod layering;
mod llm;
mod mock;
mod models;
mod newcomer;
mod pretrained;
mod provider;
mod real_data;
mod report;
mod slurm;
#[path = "../../build/source/mod.rs"]
mod source;
mod splits;
mod stored;
mod stored_names;
mod support;
mod sweeps;
mod tracking;
