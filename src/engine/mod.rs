//! Runs steps at most once each, and keeps what they make under the hash of what went in.
//!
//! A step's key needs its inputs' content, so the graph is discovered rather than declared:
//! callers ask for a step with [`Engine::run`], which blocks, and use [`fan_out`] for what is
//! independent. Their threads only wait. The work itself is admitted slot by slot.

mod artifact;
mod checkpoint;
mod child;
pub mod gc;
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
mod worker;

pub use artifact::Artifact;
pub use key::{Input, Unkeyed, executable, fingerprint};
pub use scheduler::{Engine, EngineOptions, JobOptions, StepCounts, fan_out};
pub use slots::available_memory;
pub use slurm::Slurm;
pub use step::{Job, JobEvent, Listener, Placement, Step};
pub use stop::StepError;
pub use worker::{WorkerRequest, unregister_openmp};
