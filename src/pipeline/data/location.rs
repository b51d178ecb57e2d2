//! A file or folder, on this machine, on the Hugging Face Hub or in the catalogue.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::data::CatalogueEntry;
use crate::engine::{Engine, Input};
use crate::error::{bad_input, require};
use crate::files;
use crate::nn::pretrained::Checkpoint;
use crate::remote::{Address, FileSet, Snapshot};

pub struct DataLocation {
    /// The path or address as the user wrote it.
    pub name: String,
    /// The relative paths of its files, except hidden ones and markers such as `_SUCCESS`.
    pub files: Vec<PathBuf>,
    root: PathBuf,
    store: Store,
}

enum Store {
    Local,
    Hub(Snapshot),
    Catalogue(&'static FileSet),
}

impl DataLocation {
    /// Lists a path or an address. A single file is listed as the empty relative path.
    pub fn list(engine: &Engine, path: &Path) -> Result<Self> {
        let address =
            path.to_str().filter(|text| text.starts_with(Address::SCHEME)).and_then(Address::parse);
        let (store, root) = match (address, CatalogueEntry::locate(path)) {
            (Some(address), _) => (Store::Hub(snapshot(engine, &address)?), address.path),
            (_, Some((download, root))) => (Store::Catalogue(download), root.to_owned()),
            _ => (Store::Local, path.to_owned()),
        };
        let relative = |file: &Path| Some(file.strip_prefix(&root).ok()?.to_owned());
        let mut files = match &store {
            Store::Hub(snapshot) => snapshot.files().filter_map(relative).collect(),
            Store::Catalogue(download) => {
                download.files.iter().filter_map(|file| relative(&file.path)).collect()
            }
            Store::Local if path.is_dir() => files::list_recursive(path)
                .map_err(|error| bad_input!("cannot read {}: {error}", path.display()))?,
            Store::Local => vec![PathBuf::new()],
        };
        files.retain(|file| {
            !file.iter().any(|part| matches!(part.as_encoded_bytes(), [b'.' | b'_', ..]))
        });
        require!(!files.is_empty(), "{} holds no files", path.display());
        Ok(Self { name: path.display().to_string(), files, root, store })
    }

    /// What names the same files from any folder and at any later time.
    pub fn permanent_name(&self) -> Result<PathBuf> {
        Ok(match &self.store {
            Store::Hub(snapshot) => {
                Path::new(&format!("{}@{}", snapshot.address, snapshot.commit())).join(&self.root)
            }
            Store::Local | Store::Catalogue(_) => std::path::absolute(&self.root)?,
        })
    }

    fn paths(&self, files: &[PathBuf]) -> Vec<PathBuf> {
        files.iter().map(|file| self.root.iter().chain(file).collect()).collect()
    }

    /// If some of these files are still to come from the Hub, fetches the smallest and checks it, so
    /// that files that cannot be read cost no large download.
    pub fn check_before_download(
        &self,
        engine: &Engine,
        files: &[PathBuf],
        check: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        let paths = self.paths(files);
        match &self.store {
            Store::Hub(snapshot) if !snapshot.has(&paths)? => {
                let sample =
                    fetch_from_hub(engine, snapshot, snapshot.smallest(&paths).as_slice())?;
                sample.first().map_or(Ok(()), |file| check(file))
            }
            _ => Ok(()),
        }
    }

    /// The local paths of some of its files, which are downloaded first if necessary.
    pub fn fetch(&self, engine: &Engine, files: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let paths = self.paths(files);
        match &self.store {
            Store::Local => Ok(paths),
            Store::Hub(snapshot) => fetch_from_hub(engine, snapshot, &paths),
            Store::Catalogue(download) => {
                paths.iter().map(|path| fetch_from_catalogue(engine, download, path)).collect()
            }
        }
    }
}

fn fetch_from_hub(engine: &Engine, snapshot: &Snapshot, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    if !snapshot.has(paths)? {
        let label = format!("{}@{:.7}", snapshot.address, snapshot.commit());
        engine.download(&label, |progress| snapshot.fetch(paths, progress))?;
    }
    Ok(paths.iter().map(|file| snapshot.local(file)).collect())
}

fn fetch_from_catalogue(engine: &Engine, download: &FileSet, path: &Path) -> Result<PathBuf> {
    let file = download.files.iter().find(|file| file.path == path).expect("it was listed");
    if let Some(local) = download.find(engine.cache(), file)? {
        return Ok(local);
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    engine.download(&name, |progress| download.download(engine.cache(), file, progress))
}

fn snapshot(engine: &Engine, address: &Address) -> Result<Snapshot> {
    let cache = engine.cache();
    if let Some(snapshot) = Snapshot::pinned(cache, address) {
        return Ok(snapshot);
    }
    if let Some(snapshot) = Snapshot::offline(cache, address) {
        if address.is_dataset {
            let count = snapshot.files().count();
            engine.log(&format!("warning: {address} is read offline from its {count} files in HF_HUB_CACHE, which may not be all"));
        }
        return Ok(snapshot);
    }
    engine.download(&format!("{address}, the list of files"), |_| Snapshot::pin(cache, address))
}

/// A pretrained checkpoint's config and weights.
pub fn fetch_checkpoint(engine: &Engine, path: &Path) -> Result<[Input; 2]> {
    let names = Checkpoint::FILES.map(PathBuf::from);
    let files = DataLocation::list(engine, path)?.fetch(engine, &names)?;
    Ok([engine.input(&files[0])?, engine.input(&files[1])?])
}
