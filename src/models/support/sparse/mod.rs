//! Logistic regression on sparse inputs.

mod matrix;
mod model;
mod solver;

pub use matrix::SparseMatrix;
pub use model::{HistoryEncoder, SparseRow, fit, load, memory, parameters};
pub use solver::solve;
