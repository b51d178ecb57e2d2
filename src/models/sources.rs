//! The user's files that a model reads. They are in the fit's cache key, and are saved with it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};

use crate::config::Document;
use crate::{files, json};

const LIST_FILE: &str = "sources.json";
const COPIES_DIR: &str = "sources";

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
        for entry in self.source_dir.join(folder).read_dir()? {
            let entry = entry?;
            let name = entry.file_name();
            if name.as_encoded_bytes().starts_with(b".") || name == "__pycache__" {
                continue;
            }
            if entry.path().is_dir() {
                self.add_folder(&folder.join(name))?;
            } else {
                self.names.insert(folder.join(name));
            }
        }
        Ok(())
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

    /// Copies the files into a model's folder.
    pub fn copy_into(&self, folder: &Path) -> Result<()> {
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
}
