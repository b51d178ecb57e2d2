//! Recursive listing, hashing, copying, removal and atomic writes.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

/// The sorted relative paths of all files below `folder`. A link back into it is not followed.
pub fn list_recursive(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).min_depth(1) {
        let path = match entry {
            Ok(entry) if entry.file_type().is_dir() => continue,
            Ok(entry) => entry.into_path(),
            Err(error) if error.loop_ancestor().is_some() => continue,
            // A link that leads nowhere fails only if it is read.
            Err(error) => match error.path().filter(|path| error.depth() > 0 && !path.is_dir()) {
                Some(link) => link.to_owned(),
                None => return Err(error.into()),
            },
        };
        files.extend(path.strip_prefix(folder).map(Path::to_owned));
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
