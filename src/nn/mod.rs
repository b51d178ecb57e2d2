//! What the networks share: settings, batching, layers, the optimiser and the training loop.

pub mod batching;
pub mod layers;
mod optimiser;
mod settings;
mod trainer;

pub use settings::{Device, Runtime, Train};
pub use trainer::{EarlyStopping, Phase, Trainer, Verdict, load_weights};

/// The libtorch that this program is linked with.
pub const LIBTORCH: &str = env!("CB_LIBTORCH");
