//! libtorch and XGBoost, which a process loads when it first calls them.
//!
//! Loading takes half a second and over 100 MB, and most commands never need it.

mod bind;
mod library;
mod location;
mod openmp;

pub use library::{LIBTORCH, XGBOOST, build_id, load_libraries};
pub use location::LOCATION_VARIABLES;
pub use openmp::unregister_openmp;
