//! Neural network components: image encoders, pretrained language models, training, layers and SIMD kernels.
//!
//! Imports run in that order, and then to the single files of this folder.

pub mod kernels;
pub mod layers;
mod mask;
mod ops;
mod phase;
pub mod pretrained;
pub mod random;
mod train;
pub mod vision;

pub use ops::Upload;
pub use phase::Phase;
pub use train::batching;
pub use train::early_stopping::{EarlyStopping, KeptEpoch, StoppingDecision};
pub use train::monitor::{Curve, Monitor, TRAINER_STATE_FILE};
pub use train::settings::{Device, Runtime, Train, run_test_kernel};
pub use train::trainable::{Loss, SAFETENSORS_FILE, Trainable, TrainingStep};
pub use train::trainer::{Trainer, epoch_rng, load_weights, validation_rng};
