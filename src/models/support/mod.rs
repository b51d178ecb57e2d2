//! Code that the kinds of one family share.

pub mod classical;
pub mod language;
pub mod sequential;
pub mod tabular;
pub mod tracer_inputs;
pub mod trees;
