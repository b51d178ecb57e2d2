//! The event log of an experiment, and its copy on an MLflow server.
//!
//! The log is the record. Sending compares it with what the server has and adds what is missing,
//! so it can be cut off and begun again at any point.

mod log;
mod mlflow;
mod sender;
mod settings;
mod sync;
mod tracker;

pub use log::{EVENTS, FILE, LogEvent, TrackedStatus};
pub use settings::{Destination, Tracking};
pub use sync::{SyncOutcome, sync_log};
pub use tracker::Tracker;
