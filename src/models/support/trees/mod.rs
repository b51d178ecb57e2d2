//! A safe wrapper around XGBoost.

mod booster;
mod boosting;
mod ffi;
mod matrix;

pub use booster::{Booster, importances, load};
pub use boosting::Boosting;
pub use matrix::{DMatrix, memory};
