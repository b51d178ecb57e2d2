//! A safe wrapper around XGBoost.

mod booster;
mod boosting;
mod ffi;
mod matrix;

pub use booster::{Booster, load};
pub use boosting::Boosting;
pub use matrix::{DMatrix, memory};
