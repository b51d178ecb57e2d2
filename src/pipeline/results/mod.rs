//! Turns run outcomes into results, and copies their files out of the cache.

mod collect;
mod comparison;
mod data_info;
mod earlier;
mod export;
mod illustrations;
mod last_run;
mod provenance;
mod tracking;

pub use collect::{export, without_running};
pub use earlier::EarlierResults;
pub use export::run_folders;
pub use last_run::LastRun;
pub use tracking::track_results;
