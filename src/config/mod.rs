//! Loads TOML and YAML, merges layers, and remembers the line that every value came from.

mod bounds;
mod document;
mod merge;
mod origin;
mod parse;

pub use bounds::{Count, Fraction, Limit, NonNegative, OneOrMany, Positive, Share};
pub use document::Document;
pub use merge::{chooses_variant, merge};
pub use origin::Origin;
