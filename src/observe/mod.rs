//! Observes what a user's program reads, so that its result can be keyed by that.

mod dependency;
mod installation;
mod observer;
mod process;
mod syscalls;
mod variables;

pub use dependency::{Dependency, Reads, Stamp};
pub use observer::Observer;
pub use process::Process;
