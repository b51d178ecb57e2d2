//! One file for each `model.kind`, by family. To add a kind, write its file and declare it in its
//! family's `mod.rs`.

mod baselines;
mod classical;
pub mod external;
pub mod language;
mod sequence;
mod tabular;
