//! Turns users' files, or the simulator's output, into training, validation and test splits.
//!
//! A module imports only from those after it in this order: `config`, `propose`, `catalogue`,
//! `query`, `prepare`, `formats`, `images`, `vectors`, `export`, `simulator`, `raw`, `io`, `options`.

mod catalogue;
mod config;
mod export;
mod formats;
pub mod images;
mod io;
mod options;
mod prepare;
mod propose;
pub mod query;
mod raw;
pub mod simulator;
pub mod vectors;

pub use catalogue::CatalogueEntry;
pub use config::{DataConfig, pretrained_model};
pub use export::{escape_formula, exchange, write_predictions};
pub use formats::{
    ColumnValues, Format, Mapping, NO_CONCEPT, WithoutConcept, check_cleverbirds_columns,
    check_columns,
};
pub use io::{DataFile, LegacyEncoding, layout, normalize_id, npz, query_result};
pub use options::{Inferable, MultiConcept, SplitName, Splitting, TimeUnit};
pub use prepare::{
    CONCEPT_NAMES, DESCRIPTIONS, DataSummary, EDGES, GROUPS, Leak, LeakAction, LeakKind,
    PrepareOptions, Refit, SOURCE_ROWS, SideFiles, SideRows, SideTable, SourceFiles, Taxonomy,
    Totals, prepare,
};
pub use propose::{Line, Proposal, propose};
