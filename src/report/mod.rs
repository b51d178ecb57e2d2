//! An experiment's results, and the reports that are rendered from them.

mod benchmark;
mod charts;
mod combine;
mod escape;
mod folder;
mod heat_map;
mod manifest;
mod metrics;
mod names;
mod output;
mod published;
mod results;
mod saved;
mod spreadsheet;
mod tabulate;
mod terminal;
mod view;

pub use benchmark::{Benchmark, Column};
pub use combine::{absorb, combine, compare_again};
pub use folder::OutputFolder;
pub use heat_map::heat_map;
pub use manifest::Manifest;
pub use names::UniqueNames;
pub use output::{Templates, write, write_benchmark};
pub use results::{
    ANALYSIS_DIR, AuditStatus, Citation, DataInfo, MODELS_DIR, PREDICTIONS_DIR, Provenance,
    Results, RunBasis, RunResult, RunStatus, SampleResults, SplitCounts, SplitScores, StepTotals,
    TrialResult, compare_runs,
};
pub use saved::{SavedResults, copy_run_files};
pub use tabulate::{spans_datasets, tabulate};
pub use terminal::{benchmark_summary, terminal_summary, text_table};
