//! The experiment file: its runs, their resolved configs, sweep axes, and the schema.

mod axes;
pub mod checkpoint;
mod config;
mod datasets;
mod file;
mod host;
mod load;
mod model_schema;
mod outline;
pub mod reference;
mod report;
mod runs;
pub mod saved;
pub mod schema;
mod search;
mod vary;

pub use config::Config;
pub use host::Host;
pub use load::{LoadOptions, from_configs, load};
pub use outline::{DatasetOutline, Outline};
pub use runs::{Experiment, Plan, Run};
pub use search::{SweepPlan, Trial};
