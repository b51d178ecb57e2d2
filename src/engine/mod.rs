//! Runs steps at most once each, and keeps what they make under the hash of what went in.
//!
//! A step's key needs its inputs' content, so the graph is discovered rather than declared:
//! callers ask for a step with [`Engine::run`], which blocks, and use [`fan_out`] for what is
//! independent. Their threads only wait. The work itself is admitted slot by slot.

mod artifact;
mod checkpoint;
mod child;
mod index;
pub mod interrupt;
mod key;
mod layout;
mod lease;
mod progress;
mod scheduler;
mod slots;
mod slurm;
mod step;
mod stop;
mod store;
pub mod upkeep;
mod worker;

pub use artifact::Artifact;
pub use key::{Input, Unkeyed, executable, fingerprint};
pub use scheduler::{Engine, Options, Order, Tally, fan_out};
pub use slots::available_memory;
pub use slurm::Slurm;
pub use step::{Event, Job, Listener, Placement, Step};
pub use stop::Stop;
pub use worker::{Request, unregister_openmp};
