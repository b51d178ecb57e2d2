//! The results, and the forms in which they are shown.

mod charts;
mod combine;
mod files;
mod published;
mod results;
mod terminal;
mod view;

pub use combine::combine;
pub use files::{Templates, write};
pub use results::{
    Audit, DataFacts, PerSplit, Provenance, Results, RunResult, Sample, SplitScores, Status, Steps,
    TrialResult, pair_up,
};
pub use terminal::{render, table};
