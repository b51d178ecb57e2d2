//! Files with known hashes under one address, which may also be on this machine already.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use serde::Deserialize;
use walkdir::WalkDir;

use super::download::{DOWNLOADS, RemoteFile, lock};
use super::env::env_var;
use super::http;
use crate::error::{bad_input, require};

const DATA_DIR: &str = "CB_DATA_DIR";
/// A server that has the same paths as the original.
const MIRROR: &str = "CB_CATALOGUE_ENDPOINT";

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileSet {
    /// The folder that holds the files on the server. Folders in their own paths only group them.
    url: String,
    pub files: Vec<RemoteFile>,
}

fn name(file: &RemoteFile) -> &OsStr {
    file.path.file_name().unwrap_or_default()
}

/// The files of that name at any depth of `CB_DATA_DIR`.
fn namesakes(file: &RemoteFile) -> Result<Vec<PathBuf>> {
    let Some(folder) = std::env::var_os(DATA_DIR).filter(|folder| !folder.is_empty()) else {
        return Ok(Vec::new());
    };
    require!(
        Path::new(&folder).is_dir(),
        "{DATA_DIR} is {}, which is not a folder",
        folder.display()
    );
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().flatten();
    let found = entries.filter(|entry| entry.file_name() == name(file));
    Ok(found.map(|entry| entry.into_path()).collect())
}

impl FileSet {
    fn folder(&self, cache: &Path) -> PathBuf {
        cache.join(DOWNLOADS).join("files").join(&blake3::hash(self.url.as_bytes()).to_hex()[..16])
    }

    /// An intact copy of the file, in the cache or in `CB_DATA_DIR`.
    pub fn find(&self, cache: &Path, file: &RemoteFile) -> Result<Option<PathBuf>> {
        let is_intact = |path: &PathBuf| file.matches(path).unwrap_or(false);
        let cached = self.folder(cache).join(name(file));
        if is_intact(&cached) {
            return Ok(Some(cached));
        }
        Ok(namesakes(file)?.into_iter().find(is_intact))
    }

    /// Downloads a file into the cache. `progress` receives the bytes done and the total.
    pub fn download(
        &self,
        cache: &Path,
        file: &RemoteFile,
        progress: &dyn Fn(usize, usize),
    ) -> Result<PathBuf> {
        let _lock = lock(&self.folder(cache))?;
        if let Some(path) = self.find(cache, file)? {
            return Ok(path);
        }
        let (url, target) = (self.url(file)?, self.folder(cache).join(name(file)));
        let client = http::client(Duration::from_secs(60))?;
        let open = |offset| {
            let response = http::get(&client, &url, offset, None, 2)?;
            ensure!(response.status().is_success(), "the server answered {}", response.status());
            Ok(response)
        };
        let advice = match namesakes(file)?.first() {
            Some(other) => format!("{} has that name but other content", other.display()),
            None => format!("without a network, set {DATA_DIR} to a folder with a copy"),
        };
        file.download(&target, open, &|done| progress(done as usize, file.size as usize))
            .with_context(|| format!("cannot fetch {url} ({advice})"))?;
        Ok(target)
    }

    fn url(&self, file: &RemoteFile) -> Result<Url> {
        let original = Url::parse(&format!("{}/{}", self.url, name(file).display()))?;
        let Some(mirror) = env_var(MIRROR) else { return Ok(original) };
        Url::parse(&format!("{}{}", mirror.trim_end_matches('/'), original.path()))
            .map_err(|_| bad_input!("{MIRROR} is not a URL: {mirror}"))
    }
}
