//! Runs each step at most once, and caches its output under the hash of its inputs.
//!
//! A step's key depends on its inputs' content, so the graph is discovered rather than declared.
//! Callers request a step with [`Engine::run`], which blocks, and use [`fan_out`] for independent
//! steps. Their threads only wait: a resource pool limits the work that runs at once.

mod artifact;
mod checkpoint;
mod child;
mod error;
mod external;
mod fan_out;
mod fork;
pub mod gc;
mod gpus;
mod index;
pub mod interrupt;
mod job_log;
mod key;
mod layout;
mod lease;
mod observed;
mod panic;
mod progress;
mod resources;
mod scheduler;
mod slurm;
mod step;
mod store;
mod usage;
mod worker;
pub mod worker_env;

pub use artifact::Artifact;
pub use child::coordinator;
pub use error::StepError;
pub use fan_out::{allow_waiting_threads, fan_out};
pub use fork::serve_forks;
pub use key::{Input, Unkeyed, executable, fingerprint};
pub use panic::catch_panics;
pub use scheduler::{Engine, EngineOptions, JobOptions, StepCounts};
pub use slurm::Slurm;
pub use step::{Job, JobEvent, Listener, Placement, Step};
pub use usage::{CountingAllocator, Usage, charge_children, charge_program};
pub use worker::WorkerRequest;
