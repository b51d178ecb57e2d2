//! Writes splits and predictions for users and their programs.

pub mod exchange;
mod predictions;
mod writer;

pub use predictions::write_predictions;
pub use writer::escape_formula;
