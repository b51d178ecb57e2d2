//! Pretrained image encoders, read from the files that Python's transformers saves.

mod dinov2;
mod encoder;
mod preprocessing;
mod resnet;
mod weights;

pub use encoder::ImageEncoder;
