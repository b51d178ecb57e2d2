//! The event log of an experiment, and its copy on an MLflow server.
//!
//! The log is the source of truth. A sync compares it with the server's state and sends what is
//! missing, so it can be interrupted and restarted at any point.

mod connection;
mod log;
mod mlflow;
mod sender;
mod settings;
mod sync;
mod tracker;
mod writer;

pub use log::{EVENTS, FILE, LogEvent, TrackedStatus};
pub use settings::{Destination, Tracking};
pub use sync::{SyncOutcome, sync_log};
pub use tracker::Tracker;
