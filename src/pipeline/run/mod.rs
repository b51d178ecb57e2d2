//! Runs an experiment: the checks before it, its runs and trials, and their tracking.

mod analysis;
mod outcome;
pub mod preflight;
mod runner;
mod tracking;
mod trials;

pub use analysis::analyse;
pub use outcome::{FinishedRun, Replicate, RunOutcome, RunState, TrialRun};
pub use runner::Runner;
pub use tracking::open_tracker;
