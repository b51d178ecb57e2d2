//! BERT and T5, and loading their pretrained weights.

pub mod bert;
mod checkpoint;
mod load;
pub mod t5;

pub use checkpoint::Checkpoint;
pub use load::{Architecture, initialise, read_config};

#[cfg(test)]
mod tests;
