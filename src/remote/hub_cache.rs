//! The cache of the Hub's own clients, which `cb` only reads.

use std::fs;
use std::path::{Path, PathBuf};

use super::address::Address;
use super::download::{Checksum, RemoteFile};
use super::env::env_var;
use crate::files;

pub fn home() -> Option<PathBuf> {
    env_var("HF_HOME").map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("huggingface")))
}

/// One repository's folder in that cache.
pub struct CachedRepo(PathBuf);

impl CachedRepo {
    pub fn of(address: &Address) -> Option<Self> {
        let root = env_var("HF_HUB_CACHE").or_else(|| env_var("HUGGINGFACE_HUB_CACHE"));
        let root = root.map(PathBuf::from).or_else(|| Some(home()?.join("hub")))?;
        Some(Self(root.join(format!(
            "{}--{}",
            address.repo_type(),
            address.name.replace('/', "--")
        ))))
    }

    /// An intact copy of a file, from this commit or from another with the same content.
    pub fn find(&self, commit: &str, file: &RemoteFile) -> Option<PathBuf> {
        let blob = file.checksum.hex().map(|hash| self.0.join("blobs").join(hash));
        let mut copies = [self.snapshot(commit).join(&file.path)].into_iter().chain(blob);
        copies.find(|copy| file.matches(copy).unwrap_or(false))?.canonicalize().ok()
    }

    /// The commit that a revision named when it was last downloaded, and its files that are here.
    pub fn listing(&self, revision: &str) -> Option<(String, Vec<RemoteFile>)> {
        let named = fs::read_to_string(self.0.join("refs").join(revision.replace("%2F", "/")));
        let commit = named.as_deref().unwrap_or(revision).trim().to_owned();
        let folder = self.snapshot(&commit);
        let entry = |path: PathBuf| {
            let size = folder.join(&path).metadata().ok()?.len();
            Some(RemoteFile { path, size, checksum: Checksum::Sha256(String::new()) })
        };
        let entries = files::list_recursive(&folder).ok()?.into_iter().filter_map(entry).collect();
        commit.chars().all(|c| c.is_ascii_hexdigit()).then_some((commit, entries))
    }

    fn snapshot(&self, commit: &str) -> PathBuf {
        self.0.join("snapshots").join(commit)
    }
}

/// Links `target` to a file of that cache. A hard link also outlasts the file's removal from there.
pub fn link(source: &Path, target: &Path) -> anyhow::Result<()> {
    fs::create_dir_all(target.parent().expect("it is in the cache"))?;
    files::remove(target)?;
    Ok(fs::hard_link(source, target).or_else(|_| std::os::unix::fs::symlink(source, target))?)
}
