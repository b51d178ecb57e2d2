//! What `cb` downloads: files from the Hugging Face Hub, and eBird's taxonomy.

mod address;
pub mod ebird;
mod env;
mod http;
mod hub;
mod snapshot;

pub use address::Address;
pub use env::env_var;
pub use http::client_builder;
pub use snapshot::{DOWNLOADS, Snapshot};
