//! A client for the Hugging Face Hub's HTTP API.
//!
//! The `hf-hub` crate (1.0) is not used: its HTTP downloads neither resume nor check a hash, and the
//! files here reach many gigabytes. Resuming on top of its byte ranges would replace little of this
//! module, and add its Xet client and an async API to the build.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::Url;
use reqwest::blocking::{Client, Response};
use serde::Deserialize;

use super::address::{Address, is_contained};
use super::download::{Checksum, RemoteFile};
use super::env::{env_flag, env_var};
use super::http::{self, client, header};
use super::hub_cache::home;
use crate::error::{bad_input, require};

pub struct HubClient<'a> {
    address: &'a Address,
    client: Client,
    endpoint: Url,
    token: Option<String>,
}

fn token() -> Option<String> {
    let file =
        || env_var("HF_TOKEN_PATH").map(PathBuf::from).or_else(|| Some(home()?.join("token")));
    let token = env_var("HF_TOKEN").or_else(|| fs::read_to_string(file()?).ok())?;
    Some(token.trim().to_owned()).filter(|token| !token.is_empty())
}

impl<'a> HubClient<'a> {
    pub fn connect(address: &'a Address) -> Result<Self> {
        require!(
            !env_flag("HF_HUB_OFFLINE"),
            "the required files of {address} are not in the cache, and HF_HUB_OFFLINE is set"
        );
        let endpoint = env_var("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let url = Url::parse(&endpoint).ok().filter(|url| !url.cannot_be_a_base());
        let timeout = env_var("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|text| text.parse().ok());
        Ok(Self {
            address,
            client: client(Duration::from_secs(timeout.unwrap_or(60)))?,
            endpoint: url.ok_or_else(|| bad_input!("HF_ENDPOINT is not a URL: {endpoint}"))?,
            token: token(),
        })
    }

    /// Percent-encodes each segment.
    fn url<'s>(&self, segments: impl IntoIterator<Item = &'s str>) -> Url {
        let mut url = self.endpoint.clone();
        url.path_segments_mut().expect("it can be a base").pop_if_empty().extend(segments);
        url
    }

    fn api(&self, route: &str, revision: &str) -> Url {
        let start = ["api", self.address.repo_type()].into_iter();
        self.url(start.chain(self.address.name.split('/')).chain([route, revision]))
    }

    /// The commit that the address's revision names now.
    pub fn commit(&self) -> Result<String> {
        #[derive(Deserialize)]
        struct Revision {
            sha: String,
        }
        let url = self.api("revision", &self.address.revision.replace("%2F", "/"));
        let Revision { sha } = serde_json::from_reader(self.get(url, 0)?)?;
        ensure!(
            sha.chars().all(|c| c.is_ascii_hexdigit()),
            "the Hub returned the invalid commit `{sha}`"
        );
        Ok(sha)
    }

    pub fn list(&self, commit: &str) -> Result<Vec<RemoteFile>> {
        #[derive(Deserialize)]
        struct TreeEntry {
            r#type: String,
            path: PathBuf,
            #[serde(default)]
            size: u64,
            oid: String,
            lfs: Option<LfsInfo>,
        }
        #[derive(Deserialize)]
        struct LfsInfo {
            oid: String,
        }
        let mut first = self.api("tree", commit);
        first.set_query(Some("recursive=true"));
        let (mut next, mut entries) = (Some(first), Vec::new());
        while let Some(url) = next {
            let response = self.get(url, 0)?;
            let mut links = header(&response, "link").unwrap_or_default().split(',');
            let link = links
                .find(|link| link.contains("rel=\"next\""))
                .and_then(|link| link.split(['<', '>']).nth(1));
            next = link.map(|link| response.url().join(link)).transpose()?;
            let page: Vec<TreeEntry> = serde_json::from_slice(&response.bytes()?)?;
            for TreeEntry { path, size, oid, lfs, .. } in
                page.into_iter().filter(|entry| entry.r#type == "file")
            {
                ensure!(
                    is_contained(&path),
                    "the Hub lists a file outside the repository: {}",
                    path.display()
                );
                let checksum = lfs.map_or(Checksum::GitSha1(oid), |lfs| Checksum::Sha256(lfs.oid));
                entries.push(RemoteFile { path, size, checksum });
            }
        }
        Ok(entries)
    }

    /// Requests a file from `offset`. The body starts there if the status is 206, and otherwise at
    /// 0.
    pub fn open(&self, commit: &str, file: &Path, offset: u64) -> Result<Response> {
        let file = file.to_string_lossy();
        let repository = self
            .address
            .is_dataset
            .then_some("datasets")
            .into_iter()
            .chain(self.address.name.split('/'));
        self.get(self.url(repository.chain(["resolve", commit]).chain(file.split('/'))), offset)
    }

    fn get(&self, url: Url, offset: u64) -> Result<Response> {
        // reqwest also drops the token when a redirect leaves this origin, as one to a CDN does.
        let token = self.token.as_deref().filter(|_| url.origin() == self.endpoint.origin());
        let response = http::get(&self.client, &url, offset, token, usize::MAX)
            .with_context(|| format!("cannot reach {} to fetch {}", self.endpoint, self.address))?;
        if response.status().is_success() { Ok(response) } else { Err(self.http_error(&response)) }
    }

    fn http_error(&self, response: &Response) -> anyhow::Error {
        let (address, status) = (self.address, response.status());
        let token_hint = if self.token.is_some() { "check HF_TOKEN" } else { "set HF_TOKEN" };
        match (header(response, "x-error-code"), status.as_u16()) {
            (Some("GatedRepo"), _) => {
                bad_input!("{address} is gated: accept its terms on the Hub, and {token_hint}")
            }
            (Some("RevisionNotFound"), _) => {
                bad_input!("{address} has no revision `{}`", address.revision)
            }
            (_, 401 | 403 | 404) => {
                bad_input!(
                    "cannot access {address} ({status}): check the name, or {token_hint} if it is private"
                )
            }
            _ => anyhow!("the Hub answered {status} for {address}; try again later"),
        }
    }
}
