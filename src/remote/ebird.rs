//! eBird's API, for the taxonomy that may not be redistributed.

use std::time::Duration;

use anyhow::{Context, Result};

use super::env::env_var;
use super::http::client;
use crate::error::require;

/// The current taxonomy, as CSV.
pub fn taxonomy() -> Result<Vec<u8>> {
    let endpoint = env_var("EBIRD_ENDPOINT").unwrap_or_else(|| "https://api.ebird.org".into());
    let url = format!("{}/v2/ref/taxonomy/ebird?fmt=csv", endpoint.trim_end_matches('/'));
    let mut request = client(Duration::from_secs(120))?.get(url);
    if let Some(key) = env_var("EBIRD_API_KEY") {
        request = request.header("x-ebirdapitoken", key);
    }
    let response = request.send().with_context(|| format!("cannot reach {endpoint}"))?;
    let status = response.status();
    require!(
        !matches!(status.as_u16(), 401 | 403),
        "eBird answered {status}: set EBIRD_API_KEY to a key from your eBird account"
    );
    Ok(response.error_for_status()?.bytes()?.into())
}
