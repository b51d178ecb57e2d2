//! Turns a saved model into one file for `cb_runtime`.

mod easiness;
mod file;
mod schema;
mod tables;

pub use file::Shipment;
