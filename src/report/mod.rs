//! An experiment's results, and the reports that are rendered from them.

mod charts;
mod combine;
mod output;
mod published;
mod results;
mod terminal;
mod view;

pub use combine::combine;
pub use output::{Templates, write};
pub use results::{
    AuditStatus, DataInfo, Provenance, Results, RunResult, RunStatus, SampleResults, SplitCounts,
    SplitScores, StepTotals, TrialResult, compare_runs,
};
pub use terminal::{terminal_summary, text_table};
