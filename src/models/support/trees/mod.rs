//! A safe wrapper around XGBoost.

mod booster;
mod boosting;
mod ffi;
mod flatten;
mod matrix;

pub use booster::{Booster, export, importances, load};
pub use boosting::Boosting;
pub use matrix::{DMatrix, memory};
