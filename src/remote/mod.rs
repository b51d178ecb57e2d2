//! What `cb` downloads: the catalogue's files, files from the Hugging Face Hub, and eBird's taxonomy.

mod address;
mod download;
pub mod ebird;
mod env;
mod file_set;
mod http;
mod hub;
mod hub_cache;
mod snapshot;

pub use address::Address;
pub use download::DOWNLOADS;
pub use env::{env_flag, env_var};
pub use file_set::FileSet;
pub use http::client_builder;
pub use snapshot::Snapshot;
