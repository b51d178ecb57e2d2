//! Recursive listing, hashing, copying, removal and atomic writes.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The sorted relative paths of all files below `folder`.
pub fn list_recursive(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            files.extend(list_recursive(&entry.path())?.into_iter().map(|file| name.join(file)));
        } else {
            files.push(name);
        }
    }
    files.sort();
    Ok(files)
}

/// The BLAKE3 hash of a file's content.
pub fn hash(file: &Path) -> io::Result<blake3::Hash> {
    Ok(blake3::Hasher::new().update_reader(fs::File::open(file)?)?.finalize())
}

/// Removes a file or a folder, if it is there.
pub fn remove(path: &Path) -> io::Result<()> {
    match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

/// Replaces `path` atomically: `write` fills a temporary file, which is then renamed.
pub fn replace(path: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let partial = path.with_added_extension(format!("{}.partial", std::process::id()));
    let attempt = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        write(&partial)?;
        anyhow::Ok(fs::rename(&partial, path)?)
    };
    attempt()
        .inspect_err(|_| drop(fs::remove_file(&partial)))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a file atomically.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    replace(path, |partial| Ok(fs::write(partial, content)?))
}

/// Copies each file below `from`, atomically.
pub fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    let copy = |name: &PathBuf| {
        replace(&to.join(name), |partial| Ok(fs::copy(from.join(name), partial).map(drop)?))
    };
    list_recursive(from)?.iter().try_for_each(copy)
}
