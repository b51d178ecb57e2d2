//! Stores a vector for each item or concept, from NPZ files or from an encoder.

mod cache;
mod import;
mod store;

pub use cache::{VECTOR_CACHE, VectorCache};
pub use import::{ArrayFiles, import};
pub use store::{Coverage, StoreNames, VectorStores};
