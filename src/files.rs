//! Listing, hashing, copying, removal, atomic writes and temporary folders.

use std::ops::Deref;
use std::path::{self, Component, Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, fs, io};

use anyhow::{Context, Result};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::error::{bad_input, require};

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
    // Several threads or processes may be writing the same path.
    static WRITES: AtomicU64 = AtomicU64::new(0);
    let number = WRITES.fetch_add(1, Ordering::Relaxed);
    let partial = path.with_added_extension(format!("{}-{number}.partial", std::process::id()));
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

/// Whether a path names something inside the folder that it is relative to.
pub fn is_below(name: &Path) -> bool {
    name.file_name().is_some() && name.components().all(|part| matches!(part, Component::Normal(_)))
}

/// Reads a file of a folder that anyone may have made, unless its name or a link leads out of it.
pub fn read_inside(folder: &Path, name: &Path) -> Result<Vec<u8>> {
    let file = folder.join(name);
    let missing = |_| bad_input!("{} is missing or damaged", file.display());
    let target = file.canonicalize().map_err(missing)?;
    require!(
        is_below(name) && target.starts_with(folder.canonicalize()?) && target.is_file(),
        "{} is not a file inside {}",
        file.display(),
        folder.display()
    );
    fs::read(target).map_err(missing)
}

/// The text with `~` for the user's home folder, whose name is often theirs.
pub fn without_home(text: &str) -> String {
    let home = env::home_dir().filter(|home| home.parent().is_some());
    let Some(home) = home.as_ref().and_then(|home| home.to_str()) else { return text.to_owned() };
    text.replace(&format!("{}/", home.trim_end_matches('/')), "~/")
}

static TEMPORARY_FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A folder that is removed when it is dropped, or else when the command is interrupted.
pub struct TemporaryFolder(TempDir);

impl TemporaryFolder {
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        let folder = tempfile::Builder::new()
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir_in(path::absolute(parent)?)?;
        TEMPORARY_FOLDERS.lock().unwrap().push(folder.path().to_owned());
        Ok(Self(folder))
    }

    /// For an exit that drops nothing.
    pub fn remove_all() {
        TEMPORARY_FOLDERS.lock().unwrap().iter().for_each(|folder| drop(remove(folder)));
    }
}

impl Deref for TemporaryFolder {
    type Target = Path;

    fn deref(&self) -> &Path {
        self.0.path()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_may_be_replaced_while_another_write_of_it_is_under_way() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let outer = |partial: &Path| {
            fs::write(partial, "outer")?;
            write(&path, "inner")
        };
        replace(&path, outer).unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "outer");
    }
}
