//! Training: the `train` section, batching, the optimiser and the loop.

pub mod batching;
pub mod early_stopping;
pub mod monitor;
mod optimiser;
pub mod settings;
mod shards;
pub mod trainable;
pub mod trainer;
