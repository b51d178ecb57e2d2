//! The experiment file: its runs, their resolved configs, sweep axes, and the schema.

mod axes;
pub mod checkpoint;
mod config;
mod file;
mod model_schema;
pub mod reference;
pub mod schema;
mod search;

pub use config::Config;
pub use file::{Experiment, LoadOptions, Plan, Run};
pub use search::{SweepPlan, Trial};
