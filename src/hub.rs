//! Downloads a model's files from the Hugging Face Hub.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::StatusCode;
use reqwest::blocking::{Client, Response};
use serde::{Deserialize, Serialize};

use crate::error::bad_input;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repository {
    /// `owner/name`.
    pub name: String,
    /// A branch, tag or commit.
    revision: String,
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn token() -> Option<String> {
    let home = || {
        variable("HF_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(dirs::cache_dir()?.join("huggingface")))
    };
    let token = variable("HF_TOKEN").or_else(|| fs::read_to_string(home()?.join("token")).ok())?;
    Some(token.trim().to_owned())
}

impl Repository {
    /// From `owner/name` or `owner/name@revision`.
    pub fn new(address: &str) -> Self {
        let (name, revision) = address.split_once('@').unwrap_or((address, "main"));
        Self { name: name.to_owned(), revision: revision.to_owned() }
    }

    /// Whether `text` could be an address rather than a path.
    pub fn is_address(text: &str) -> bool {
        let name = Self::new(text).name;
        let is_word = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        name.split('/').count() <= 2 && name.split('/').all(is_word)
    }

    /// Saves `files` in `folder`, all from the one commit that the revision names now.
    pub fn download(&self, files: &[&str], folder: &Path) -> Result<()> {
        #[derive(Deserialize)]
        struct Revision {
            sha: String,
        }
        // It is an error only if a provider is installed already.
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder().timeout(Duration::from_secs(300)).build()?;
        let Self { name, revision } = self;
        let lookup = format!("api/models/{name}/revision/{}", revision.replace('/', "%2F"));
        let Revision { sha } = serde_json::from_reader(self.get(
            &client,
            &lookup,
            &format!("revision {revision}"),
        )?)?;
        for file in files {
            let mut response = self.get(&client, &format!("{name}/resolve/{sha}/{file}"), file)?;
            let saved = response.copy_to(&mut File::create(folder.join(file))?);
            saved.with_context(|| format!("the download of {file} from {name} broke off"))?;
        }
        Ok(())
    }

    /// reqwest drops the token when a redirect leaves the Hub.
    fn get(&self, client: &Client, route: &str, what: &str) -> Result<Response> {
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let mut request = client.get(format!("{}/{route}", endpoint.trim_end_matches('/')));
        if let Some(token) = token() {
            request = request.bearer_auth(token);
        }
        let name = &self.name;
        let response =
            request.send().with_context(|| format!("cannot reach {endpoint} to fetch {name}"))?;
        match response.status() {
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) => {
                Err(bad_input!(
                    "`{name}` is no folder, and the Hub does not give its {what} ({status}); \
                 check the name, or set HF_TOKEN if the model is private or gated"
                ))
            }
            _ => Ok(response.error_for_status()?),
        }
    }
}
