//! The results, and the forms in which they are shown.

mod files;
mod results;
mod terminal;
mod view;

pub use files::write;
pub use results::{
    Audit, DataFacts, PerSplit, Results, RunResult, Sample, SplitScores, Status, Steps, TrialResult,
};
pub use terminal::{render, table};
