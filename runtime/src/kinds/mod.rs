//! The kinds that ship: their parameters, a learner's state, and a prediction from the two.

pub mod best_lr;
pub mod bkt;
mod classical;
pub mod das3h;
pub mod dkt;
pub mod elo;
pub mod ensemble;
pub mod irt;
pub mod logistic;
pub mod mlp;
mod online;
pub mod pfa;
mod registry;
pub mod sparse;
pub mod tracer;
pub mod trees;

pub use classical::{ByConcept, sigmoid};
pub use online::{Exported, Forecast, Input, OnlineModel};
pub use registry::names;
pub(crate) use registry::{AnyKind, AnyState, load};
