//! The user's own files that a model names. A fit is keyed by them, and keeps a copy.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};

use crate::config::Document;
use crate::{files, json};

const LIST: &str = "sources.json";
const COPIES: &str = "sources";

#[derive(Clone, Debug)]
pub struct Sources {
    /// The folder of the config file that names the model's program or template.
    pub source_dir: PathBuf,
    /// Paths from there.
    pub names: BTreeSet<PathBuf>,
}

impl Sources {
    /// No files yet, in the folder of the file that wrote `setting`.
    pub fn beside(setting: &Document) -> Result<Self> {
        let source_dir = Path::new(".").join(setting.origin().folder()).canonicalize()?;
        Ok(Self { source_dir, names: BTreeSet::new() })
    }

    /// Adds the file that `setting` names, or a folder's files less hidden ones and Python's cache.
    pub fn add(&mut self, setting: &Document) -> Result<()> {
        let (path, written) = (setting.existing_path()?, setting.extract::<PathBuf>()?);
        let is_from_home =
            self.source_dir.join(&written).canonicalize().ok() == path.canonicalize().ok();
        let name = if is_from_home { written } else { path.canonicalize()? };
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

    /// The copies in a model's folder. Their home lies deep enough for each `..` to work.
    pub fn in_model(folder: &Path) -> Result<Self> {
        let names: BTreeSet<PathBuf> = json::read(&folder.join(LIST))?;
        let ups =
            |name: &PathBuf| name.components().filter(|&part| part == Component::ParentDir).count();
        let depth = names.iter().map(ups).max().unwrap_or(0);
        Ok(Self { source_dir: folder.join(COPIES).join("_/".repeat(depth)), names })
    }

    /// Where a file is among the copies.
    pub fn copy_of(&self, name: &Path) -> PathBuf {
        self.source_dir.join(name.strip_prefix("/").unwrap_or(name))
    }

    /// Copies the files into a model's folder.
    pub fn keep(&self, folder: &Path) -> Result<Self> {
        json::write(&folder.join(LIST), &self.names)?;
        let kept = Self::in_model(folder)?;
        // An empty folder would not be exported with the model.
        files::write(&kept.source_dir.join(".home"), "")?;
        for name in &self.names {
            files::replace(&kept.copy_of(name), |to| {
                Ok(fs::copy(self.source_dir.join(name), to).map(drop)?)
            })?;
        }
        Ok(kept)
    }

    /// Fails unless the files in `home` are still like these copies of them.
    pub fn require_unchanged(&self, source_dir: &Path) -> Result<()> {
        for name in &self.names {
            let same = fs::read(source_dir.join(name)).ok() == Some(fs::read(self.copy_of(name))?);
            ensure!(same, "{} changed during this run; start it again", name.display());
        }
        Ok(())
    }
}
