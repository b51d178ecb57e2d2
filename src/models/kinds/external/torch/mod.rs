//! `kind = "torch"`: the user's PyTorch module, trained by our loop in their own interpreter.

mod columns;
mod harness;
mod model;
mod network;
pub mod notebook;
mod python;
