//! Drives the built `cb` as a user would. One binary, since each one more would be linked anew.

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
mod llm;
mod mock;
mod models;
mod newcomer;
mod photos;
mod pretrained;
mod provider;
mod real_data;
mod report;
mod slurm;
mod splits;
mod stored;
mod support;
mod sweeps;
mod tracking;
