//! eBird's API, for the taxonomy that may not be redistributed.

use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::env::env_var;
use super::http::client;
use crate::error::require;

/// The newest version of the taxonomy, which is named after its year.
pub fn latest_version() -> Result<f64> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Version {
        authority_ver: f64,
        latest: bool,
    }
    let versions: Vec<Version> = serde_json::from_slice(&get("versions")?)?;
    Ok(versions.iter().find(|version| version.latest).context("none is the latest")?.authority_ver)
}

/// The taxonomy as CSV, in its newest version unless one is given.
pub fn taxonomy(version: Option<f64>) -> Result<Vec<u8>> {
    get(&format!(
        "ebird?fmt=csv{}",
        version.map_or(String::new(), |version| format!("&version={version}"))
    ))
}

fn get(route: &str) -> Result<Vec<u8>> {
    let endpoint = env_var("EBIRD_ENDPOINT").unwrap_or_else(|| "https://api.ebird.org".into());
    let url = format!("{}/v2/ref/taxonomy/{route}", endpoint.trim_end_matches('/'));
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
