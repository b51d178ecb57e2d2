//! What the networks share: settings, batching, layers, the optimiser and the training loop.

pub mod attention;
pub mod batching;
pub mod bert;
pub mod fused;
pub mod layers;
mod monitor;
mod optimiser;
pub mod pretrained;
mod settings;
pub mod t5;
mod trainer;

pub use monitor::{Curve, Monitor};
pub use settings::{Device, Runtime, Train};
pub use trainer::{EarlyStopping, Phase, Trainer, Verdict, load_weights};

/// The libtorch that this program is linked with.
pub const LIBTORCH: &str = env!("CB_LIBTORCH");
