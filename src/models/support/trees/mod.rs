//! A safe wrapper around XGBoost.

mod booster;
mod ffi;
mod matrix;

pub use booster::{Booster, load};
pub use matrix::{DMatrix, memory};
