//! The HTTP client that all requests share, and retries of downloads.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use reqwest::blocking::{Client, ClientBuilder, Response};
use reqwest::{StatusCode, Url, header};

const MAX_ATTEMPTS: u32 = 4;
const MAX_RETRY_AFTER_SECONDS: u64 = 300;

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

pub(super) fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// Requests `url` from byte `offset`, and retries transient errors. The last response is returned
/// whatever its status.
pub(super) fn get(
    client: &Client,
    url: &Url,
    offset: u64,
    token: Option<&str>,
) -> reqwest::Result<Response> {
    let is_transient =
        |status: StatusCode| status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
    let mut attempt = 0;
    loop {
        attempt += 1;
        let mut request = client.get(url.clone()).header(header::ACCEPT_ENCODING, "identity");
        if offset > 0 {
            request = request.header(header::RANGE, format!("bytes={offset}-"));
        }
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        // CDN URLs are signed, so they are kept out of error messages.
        let outcome = request.send().map_err(reqwest::Error::without_url);
        let is_final = outcome.as_ref().is_ok_and(|response| !is_transient(response.status()));
        if is_final || attempt == MAX_ATTEMPTS {
            return outcome;
        }
        let requested = outcome.ok().as_ref().and_then(requested_wait);
        let wait = requested.filter(|&wait| wait <= MAX_RETRY_AFTER_SECONDS);
        thread::sleep(wait.map_or(Duration::from_millis(100 << attempt), Duration::from_secs));
    }
}

/// The seconds in `RateLimit: "api";r=0;t=12`, or in `Retry-After`.
fn requested_wait(response: &Response) -> Option<u64> {
    let limit = header(response, "ratelimit")
        .and_then(|text| text.split(';').find_map(|part| part.trim().strip_prefix("t=")));
    limit.or(header(response, "retry-after"))?.parse().ok()
}
