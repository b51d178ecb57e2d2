//! Runs steps at most once each, and keeps what they make under the hash of what went in.
//!
//! A step's key needs its inputs' content, so the graph is discovered rather than declared:
//! callers ask for a step with [`Engine::run`], which blocks, and use [`fan_out`] for what is
//! independent. Their threads only wait. The work itself is admitted slot by slot.

mod artifact;
mod index;
mod key;
mod progress;
mod scheduler;
mod slots;
mod step;
mod store;
mod worker;

pub use artifact::Artifact;
pub use key::{Input, fingerprint};
pub use scheduler::{Engine, Options, Stop, Tally, fan_out};
pub use step::{Job, Placement, Step};
pub use worker::Request;
