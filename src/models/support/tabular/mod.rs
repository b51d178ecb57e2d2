//! Feature selection and feature tables.

mod context;
mod table;

pub use context::FeatureContext;
pub use table::{FeatureSpec, FeatureTable};
