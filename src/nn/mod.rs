//! What the networks share: pretrained architectures, training, layers and vector kernels.

pub mod kernels;
pub mod layers;
pub mod pretrained;
mod train;

pub use train::batching;
pub use train::monitor::{Curve, Monitor};
pub use train::settings::{Device, Runtime, Train};
pub use train::trainer::{EarlyStopping, Phase, StoppingDecision, Trainer, load_weights};

/// The libtorch that this program is linked with.
pub const LIBTORCH: &str = env!("CB_LIBTORCH");
