//! Image features for the items of a data set.

mod import;

pub use import::{FeatureFiles, SplitItems, import};
