//! Layers and losses. Each has its own file, so a model's cache key covers only those it uses.

mod attention;
mod bags;
mod dropout;
mod embedding;
mod head;
mod indexed;
mod linear;
mod loss;
mod lstm;
mod packed;
mod readout;
mod transformer;

pub use attention::{biased_attention, check_heads, merge_heads, split_heads};
pub use bags::Bags;
pub use dropout::dropout;
pub use embedding::Embedding;
pub use head::PredictionHead;
pub use indexed::IndexedSequence;
pub use linear::{bias, linear};
pub use loss::{binary_losses, choice_loss};
pub use lstm::Lstm;
pub use packed::PackedChains;
pub use readout::Readout;
pub use transformer::{TransformerBlock, TransformerConfig, causal_attention};

pub use super::mask::{lags, mask_bias};
pub use super::ops::{dot, lookup, shift_right, to_vec};
