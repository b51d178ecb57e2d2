//! Vector kernels for the operations where libtorch's many small steps cost the most.
//!
//! Each has a plain form in tensor operations, which defines it. That form is used on a GPU and for
//! sizes that the kernel does not take, and the tests hold the kernel to it. The instruction set is
//! chosen at run time.

mod adam;
mod attention;
mod dropout;
mod gradient;
mod lanes;
mod lstm;
mod memory;
mod waviness;

pub use adam::AdamStep;
pub use attention::{AttentionOptions, attend};
pub use dropout::dropout_mask;
pub use lstm::{LstmWeights, lstm};
pub use memory::read_memory;
pub use waviness::waviness;

#[cfg(test)]
mod tests;
