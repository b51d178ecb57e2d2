//! What `cb` downloads: files from the Hugging Face Hub, and eBird's taxonomy.

mod address;
pub mod ebird;
mod hub;
mod snapshot;

use std::time::Duration;

use anyhow::Result;
use reqwest::blocking::{Client, ClientBuilder};

pub use address::Address;
pub use snapshot::Snapshot;

/// The folder of the cache that holds what was downloaded.
pub const DOWNLOADS: &str = "hub-v1";

/// An environment variable, unless it is empty.
pub fn env_var(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// `patience` is the longest wait for a response's next bytes.
pub fn builder(patience: Duration) -> ClientBuilder {
    // It is an error only if a provider is installed already.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let agent = concat!("cb/", env!("CARGO_PKG_VERSION"));
    Client::builder().user_agent(agent).timeout(patience)
}

fn client(patience: Duration) -> Result<Client> {
    Ok(builder(patience).build()?)
}
