//! Loads TOML and YAML, merges layers, and remembers the line that every value came from.

mod bounds;
mod document;
mod explain;
mod merge;
mod origin;
mod parse;
mod variant;

pub use bounds::{Count, Fraction, Limit, NonNegative, OneOrMany, Positive, Share};
pub use document::Document;
pub use merge::merge;
pub use origin::Origin;
pub use variant::{changes_variant, chooses_variant};
