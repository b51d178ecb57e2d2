//! Search spaces, samplers and pruning, on plain numbers.
//!
//! Every decision about a trial depends only on lower-numbered trials, and waits for them. So the
//! order in which jobs finish does not affect the result.

mod halving;
mod sampler;
mod space;
mod study;
mod winner;

pub use halving::Halving;
pub use sampler::{Sampler, Tpe};
pub use space::{Domain, MAX_TRIALS, Point, Range, grid};
pub use study::{Inconclusive, Study, TrialOutcome};
pub use winner::winner;
