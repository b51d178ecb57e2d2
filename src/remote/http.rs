//! The HTTP client that all requests share, and retries of downloads.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use reqwest::blocking::{Client, ClientBuilder, Response};
use reqwest::{StatusCode, Url, header};

use crate::messages;

/// The waits between attempts, as in the Hub's own client.
const RETRY_SECONDS: [u64; 5] = [1, 2, 4, 8, 8];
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
/// whatever its status. There are at most `retries` retries, and never more than five.
pub(super) fn get(
    client: &Client,
    url: &Url,
    offset: u64,
    token: Option<&str>,
    retries: usize,
) -> reqwest::Result<Response> {
    let is_transient =
        |status: StatusCode| status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
    let mut waits = RETRY_SECONDS.into_iter().take(retries);
    loop {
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
        let Some(backoff) = waits.next().filter(|_| !is_final) else { return outcome };
        let requested = outcome.as_ref().ok().and_then(requested_wait);
        let wait = requested.filter(|&wait| wait <= MAX_RETRY_AFTER_SECONDS).unwrap_or(backoff);
        let problem = outcome
            .map_or("did not answer".into(), |response| format!("answered {}", response.status()));
        messages::log(&format!(
            "{} {problem}; retrying in {wait} s",
            url.host_str().unwrap_or_default()
        ));
        thread::sleep(Duration::from_secs(wait));
    }
}

/// The seconds in `RateLimit: "api";r=0;t=12`, or in `Retry-After`. The Hub sends the first with
/// every response, but it is a reason to wait only with a 429.
fn requested_wait(response: &Response) -> Option<u64> {
    let limit = header(response, "ratelimit")
        .filter(|_| response.status() == StatusCode::TOO_MANY_REQUESTS);
    let limit =
        limit.and_then(|text| text.split(';').find_map(|part| part.trim().strip_prefix("t=")));
    limit.or(header(response, "retry-after"))?.parse().ok()
}
