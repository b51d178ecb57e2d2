//! An experiment's results, and the reports that are rendered from them.

mod benchmark;
mod charts;
mod combine;
mod content;
mod cost;
pub mod diff;
mod escape;
mod folder;
mod heat_map;
pub mod history;
mod manifest;
mod metrics;
mod names;
mod output;
mod protocol;
mod published;
mod results;
mod saved;
mod slices;
mod spreadsheet;
mod tabulate;
mod terminal;
mod view;

pub use benchmark::{Benchmark, Column};
pub use combine::{absorb, combine, compare_again};
pub use content::{ContentReport, data_sizes};
pub use cost::{Cost, Measure};
pub use escape::shell_word;
pub use folder::OutputFolder;
pub use heat_map::{class_heat_map, heat_map};
pub use manifest::Manifest;
pub use names::{UniqueNames, distinct, setting_text};
pub use output::{Templates, write, write_benchmark};
pub use results::{
    ANALYSIS_DIR, AuditStatus, Citation, DataInfo, MODELS_DIR, PREDICTIONS_DIR, Provenance,
    ReportSettings, Results, RunBasis, RunResult, RunStatus, SampleResults, SplitCounts,
    SplitScores, StepTotals, TrialResult, Variant, compare_runs,
};
pub use saved::{SavedResults, copy_run_files};
pub use slices::add_slices;
pub use tabulate::{spans_datasets, tabulate};
pub use terminal::{benchmark_summary, terminal_summary, text_table};
