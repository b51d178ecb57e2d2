//! Reshapes tables with the user's SQL, which DuckDB's own program runs.
//!
//! DuckDB never sees the user's files. `cb`'s readers copy them into parquet files with fixed names
//! in a scratch folder, so they are read as they are without a query, and no path becomes SQL.

mod column_builder;
mod column_type;
mod duckdb;
mod execute;
mod learner_tables;
mod repeatable;
mod row_counts;
mod schema;
mod staging;

pub use duckdb::{MEMORY_LIMIT, check_syntax, duckdb_program, duckdb_version};
pub use execute::{ANSWERS, QuerySource, QuerySummary, execute, result_folder};
pub use learner_tables::LearnerTables;
pub use schema::ColumnTypes;
pub use staging::NamedFile;
