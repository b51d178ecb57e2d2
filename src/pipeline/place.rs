//! A file or folder that is on this machine, or on the Hub.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::chain::Pipeline;
use crate::error::{bad_input, require};
use crate::files;
use crate::remote::{Address, Snapshot};

#[derive(Clone)]
pub struct Place {
    /// As the user wrote it.
    pub name: String,
    /// Every file in it, but for hidden ones and writers' markers, by its path from it.
    pub files: Vec<PathBuf>,
    root: PathBuf,
    snapshot: Option<Snapshot>,
}

impl Pipeline<'_> {
    /// Lists a path or an `hf://` address. A single file is a place that holds itself.
    pub(super) fn place(&self, path: &Path) -> Result<Place> {
        let address =
            path.to_str().filter(|text| text.starts_with(Address::SCHEME)).and_then(Address::parse);
        let snapshot = address.map(|address| self.snapshot(&address)).transpose()?;
        let (root, mut files) = match &snapshot {
            Some(snapshot) => {
                let root = snapshot.address.path.as_path();
                (
                    root,
                    snapshot
                        .files()
                        .filter_map(|file| Some(file.strip_prefix(root).ok()?.to_owned()))
                        .collect(),
                )
            }
            None if path.is_dir() => (
                path,
                files::list_recursive(path)
                    .map_err(|error| bad_input!("cannot read {}: {error}", path.display()))?,
            ),
            None => (path, vec![PathBuf::new()]),
        };
        files.retain(|file| {
            !file.iter().any(|part| matches!(part.as_encoded_bytes(), [b'.' | b'_', ..]))
        });
        require!(!files.is_empty(), "{} holds no files", path.display());
        Ok(Place { name: path.display().to_string(), files, root: root.to_owned(), snapshot })
    }

    fn snapshot(&self, address: &Address) -> Result<Snapshot> {
        let cache = self.engine.cache();
        Snapshot::pinned(cache, address).map_or_else(
            || {
                self.engine.download(&format!("{address}, the list of files"), |_| {
                    Snapshot::pin(cache, address)
                })
            },
            Ok,
        )
    }

    /// The paths on this machine of some of a place's files, fetched first if they must be.
    pub(super) fn obtain(&self, place: &Place, files: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let paths: Vec<PathBuf> =
            files.iter().map(|file| place.root.iter().chain(file).collect()).collect();
        let Some(snapshot) = &place.snapshot else { return Ok(paths) };
        if !snapshot.has(&paths)? {
            let subject = format!("{}@{:.7}", snapshot.address, snapshot.commit());
            self.engine.download(&subject, |progress| snapshot.fetch(&paths, progress))?;
        }
        Ok(paths.iter().map(|file| snapshot.local(file)).collect())
    }
}
