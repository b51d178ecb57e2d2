//! A file or folder, on this machine or on the Hugging Face Hub.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::engine::{Engine, Input};
use crate::error::{bad_input, require};
use crate::files;
use crate::nn::pretrained::Checkpoint;
use crate::remote::{Address, Snapshot};

pub struct DataLocation {
    /// The path or address as the user wrote it.
    pub name: String,
    /// The relative paths of its files, except hidden ones and markers such as `_SUCCESS`.
    pub files: Vec<PathBuf>,
    root: PathBuf,
    snapshot: Option<Snapshot>,
}

impl DataLocation {
    /// Lists a path or an `hf://` address. A single file is listed as the empty relative path.
    pub fn list(engine: &Engine, path: &Path) -> Result<Self> {
        let address =
            path.to_str().filter(|text| text.starts_with(Address::SCHEME)).and_then(Address::parse);
        let snapshot = address.map(|address| snapshot(engine, &address)).transpose()?;
        let root = snapshot.as_ref().map_or(path, |snapshot| &snapshot.address.path).to_owned();
        let mut files = match &snapshot {
            Some(snapshot) => {
                let relative = |file: &Path| Some(file.strip_prefix(&root).ok()?.to_owned());
                snapshot.files().filter_map(relative).collect()
            }
            None if path.is_dir() => files::list_recursive(path)
                .map_err(|error| bad_input!("cannot read {}: {error}", path.display()))?,
            None => vec![PathBuf::new()],
        };
        files.retain(|file| {
            !file.iter().any(|part| matches!(part.as_encoded_bytes(), [b'.' | b'_', ..]))
        });
        require!(!files.is_empty(), "{} holds no files", path.display());
        Ok(Self { name: path.display().to_string(), files, root, snapshot })
    }

    /// The local paths of some of its files, which are downloaded first if necessary.
    pub fn fetch(&self, engine: &Engine, files: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let paths: Vec<PathBuf> =
            files.iter().map(|file| self.root.iter().chain(file).collect()).collect();
        let Some(snapshot) = &self.snapshot else { return Ok(paths) };
        if !snapshot.has(&paths)? {
            let label = format!("{}@{:.7}", snapshot.address, snapshot.commit());
            engine.download(&label, |progress| snapshot.fetch(&paths, progress))?;
        }
        Ok(paths.iter().map(|file| snapshot.local(file)).collect())
    }
}

fn snapshot(engine: &Engine, address: &Address) -> Result<Snapshot> {
    let cache = engine.cache();
    match Snapshot::pinned(cache, address) {
        Some(snapshot) => Ok(snapshot),
        None => engine
            .download(&format!("{address}, the list of files"), |_| Snapshot::pin(cache, address)),
    }
}

/// A pretrained checkpoint's config and weights.
pub fn fetch_checkpoint(engine: &Engine, path: &Path) -> Result<[Input; 2]> {
    let names = Checkpoint::FILES.map(PathBuf::from);
    let files = DataLocation::list(engine, path)?.fetch(engine, &names)?;
    Ok([engine.input(&files[0])?, engine.input(&files[1])?])
}
