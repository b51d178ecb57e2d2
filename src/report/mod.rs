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
    AuditStatus, DataInfo, Provenance, Results, RunResult, RunStatus, SampleResults, SplitCounts,
    SplitScores, StepTotals, TrialResult, compare_runs,
};
pub use terminal::{terminal_summary, text_table};
