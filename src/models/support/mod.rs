//! Code that the kinds of one family share.

pub mod classical;
pub mod embedding_tables;
pub mod language;
pub mod network;
pub mod online;
pub mod sequence;
pub mod sparse;
pub mod tabular;
pub mod trees;
pub mod warm_start;
pub mod weights;
