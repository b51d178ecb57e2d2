//! The HTTP client configuration that all requests share.

use std::time::Duration;

use anyhow::Result;
use reqwest::blocking::{Client, ClientBuilder};

/// A client builder with TLS and the user agent set up. `timeout` limits the wait for a response's
/// next bytes.
pub fn client_builder(timeout: Duration) -> ClientBuilder {
    // Installing fails only if a provider is already installed.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let agent = concat!("cb/", env!("CARGO_PKG_VERSION"));
    Client::builder().user_agent(agent).timeout(timeout)
}

pub(super) fn client(timeout: Duration) -> Result<Client> {
    Ok(client_builder(timeout).build()?)
}
