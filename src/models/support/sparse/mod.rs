//! Logistic regression on sparse inputs.

mod matrix;
mod model;
mod solver;

pub use matrix::SparseMatrix;
pub use model::{fit, memory, open, parameters, train};
pub use solver::solve;
