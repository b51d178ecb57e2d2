//! BERT, T5 and a sentence encoder, and loading their pretrained weights.

pub mod bert;
mod checkpoint;
mod load;
mod sentence;
pub mod t5;

pub use checkpoint::Checkpoint;
pub use load::{Architecture, initialise, read_config};
pub use sentence::SentenceEncoder;

#[cfg(test)]
mod tests;
