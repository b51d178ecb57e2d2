//! Fused SIMD kernels for the operations where libtorch's per-operation overhead is largest.
//!
//! Each kernel has a `reference` implementation in tensor operations, which the tests compare it
//! with. The reference is also what a GPU runs. The instruction set is chosen at run time.

mod adam;
mod attention;
mod autograd;
mod dropout;
mod lstm;
mod matmul;
mod memory;
mod recurrence;
mod scan;
mod selection;
mod simd;
mod waviness;

pub use adam::AdamStep;
pub use attention::{AttentionOptions, Weighting, attend};
pub use dropout::dropout_mask;
pub use lstm::{LstmWeights, lstm};
pub use memory::read_memory;
pub use recurrence::{Node, batch_major, time_major, unroll};
pub use scan::linked_scan;
pub use selection::{is_fused, with_references};
pub use waviness::waviness;

#[cfg(test)]
mod tests;
