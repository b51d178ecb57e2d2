//! Static analysis of this crate's source. The tests include it too, to check the layering.

pub mod fingerprint;
pub mod graph;
mod parse;
