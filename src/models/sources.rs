//! The user's files that a model reads, and their copies in the model's folder.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};

use crate::config::Document;
use crate::{files, json};

const LIST_FILE: &str = "sources.json";
const COPIES_DIR: &str = "sources";
/// The most that is copied into each model of the files that its config does not name.
const MAX_UNLISTED_BYTES: u64 = 256 << 20;
const READABLE_BY_OTHERS: u32 = 0o004;

#[derive(Clone, Debug)]
pub struct Sources {
    /// The folder of the config file that names the model's program or template.
    pub source_dir: PathBuf,
    /// The files' paths, relative to `source_dir` or absolute.
    pub names: BTreeSet<PathBuf>,
}

impl Sources {
    /// An empty set, relative to the config file that contains `setting`.
    pub fn relative_to(setting: &Document) -> Result<Self> {
        let source_dir = Path::new(".").join(setting.origin().folder()).canonicalize()?;
        Ok(Self { source_dir, names: BTreeSet::new() })
    }

    /// Adds the file or folder that `setting` names, except hidden files and `__pycache__`.
    pub fn add(&mut self, setting: &Document) -> Result<()> {
        let (path, written) = (setting.existing_path()?, setting.extract::<PathBuf>()?);
        let is_relative =
            self.source_dir.join(&written).canonicalize().ok() == path.canonicalize().ok();
        let name = if is_relative { written } else { path.canonicalize()? };
        if path.is_dir() {
            return self.add_folder(&name);
        }
        self.names.insert(name);
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let is_skipped = |part: &OsStr| is_hidden(part) || part == "__pycache__";
        let names = files::list_recursive(&self.source_dir.join(folder))?.into_iter();
        self.names.extend(
            names.filter(|name| !name.iter().any(is_skipped)).map(|name| folder.join(name)),
        );
        Ok(())
    }

    /// Adds the files that the model was seen to read, smallest first. Returns those that are left
    /// out: files that may hold secrets, and those past [`MAX_UNLISTED_BYTES`].
    pub fn add_observed<'a>(&mut self, read: impl Iterator<Item = &'a PathBuf>) -> Vec<&'a Path> {
        let listed: BTreeSet<PathBuf> = self.paths().collect();
        let unlisted = read.filter(|file| !listed.contains(*file));
        let mut unlisted =
            Vec::from_iter(unlisted.filter_map(|file| Some((file, file.metadata().ok()?))));
        unlisted.sort_by_key(|(_, metadata)| metadata.size());
        // The copies must lie as the originals do, so a script's neighbours are named as it is.
        let has_absolute_names = self.names.iter().any(|name| name.is_absolute());

        let (mut bytes, mut left_out) = (0, Vec::new());
        for (file, metadata) in unlisted {
            let name = pathdiff::diff_paths(file, &self.source_dir).expect("both are absolute");
            let is_hidden = |part| matches!(part, Component::Normal(part) if is_hidden(part));
            let is_private = name.starts_with("..") && metadata.mode() & READABLE_BY_OTHERS == 0;
            bytes += metadata.size();
            if name.components().any(is_hidden) || is_private || bytes > MAX_UNLISTED_BYTES {
                left_out.push(file.as_path());
                continue;
            }
            self.names.insert(name);
            self.names.extend(has_absolute_names.then(|| file.clone()));
        }
        left_out
    }

    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.names.iter().map(|name| self.source_dir.join(name))
    }

    /// The copies in a model's folder. They are nested deeply enough that no `..` leaves it.
    pub fn in_model(folder: &Path) -> Result<Self> {
        let names: BTreeSet<PathBuf> = json::read(&folder.join(LIST_FILE))?;
        let parent_steps =
            |name: &PathBuf| name.components().filter(|&part| part == Component::ParentDir).count();
        let depth = names.iter().map(parent_steps).max().unwrap_or(0);
        Ok(Self { source_dir: folder.join(COPIES_DIR).join("_/".repeat(depth)), names })
    }

    /// The path of a file's copy.
    pub fn copy_of(&self, name: &Path) -> PathBuf {
        self.source_dir.join(name.strip_prefix("/").unwrap_or(name))
    }

    /// Copies the files into a model's folder, in place of any earlier copies.
    pub fn copy_into(&self, folder: &Path) -> Result<()> {
        files::remove(&folder.join(COPIES_DIR))?;
        json::write(&folder.join(LIST_FILE), &self.names)?;
        let copies = Self::in_model(folder)?;
        // An empty folder would not be exported with the model.
        files::write(&copies.source_dir.join(".home"), "")?;
        for name in &self.names {
            files::replace(&copies.copy_of(name), |to| {
                Ok(fs::copy(self.source_dir.join(name), to).map(drop)?)
            })?;
        }
        Ok(())
    }

    /// Fails if an original in `source_dir` differs from its copy.
    pub fn require_unchanged(&self, source_dir: &Path) -> Result<()> {
        for name in &self.names {
            let same = fs::read(source_dir.join(name)).ok() == Some(fs::read(self.copy_of(name))?);
            ensure!(same, "{} changed during this run; start it again", name.display());
        }
        Ok(())
    }

    /// Fails if a saved model has read the original of one of its files, by an absolute path or as
    /// an editable install, and that has been edited since.
    pub fn require_copies_match<'a>(
        folder: &Path,
        read: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<()> {
        let Ok(copies) = Self::in_model(folder) else { return Ok(()) };
        for file in read {
            let below = |name: &Path| {
                PathBuf::from_iter(
                    name.components().filter(|part| matches!(part, Component::Normal(_))),
                )
            };
            let namesakes = copies.names.iter().filter(|name| file.ends_with(below(name)));
            let mut namesakes = namesakes.map(|name| copies.copy_of(name)).peekable();
            ensure!(
                namesakes.peek().is_none()
                    || namesakes.any(|copy| fs::read(copy).ok() == fs::read(file).ok()),
                "the model reads {}, which differs from the file that it was trained with; restore \
                 it from the model's `sources` folder",
                file.display()
            );
        }
        Ok(())
    }
}

fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}
