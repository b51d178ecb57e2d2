//! Vector kernels for the operations where libtorch's many small steps cost the most.
//!
//! Each has a plain form in tensor operations, which defines it. That form is used on a GPU and for
//! sizes that the kernel does not take, and the tests hold the kernel to it. The instruction set is
//! chosen at run time.

mod attention;
mod gradient;
mod lanes;
mod lstm;
mod memory;
mod pointwise;

pub use attention::{Reach, attend};
pub use lstm::{LstmWeights, lstm};
pub use memory::read_memory;
pub use pointwise::{AdamStep, dropout_mask, waviness};

#[cfg(test)]
mod tests;
