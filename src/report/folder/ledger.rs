//! The record of which files in a results folder are `cb`'s, and of a replacement that is under way.
//!
//! All the old files are removed before any new one arrives, so the two never lie side by side. The
//! file that a reader opens first is the first to go and the last to come.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use blake3::Hash;
use serde::{Deserialize, Serialize};

use super::unrecorded;
use crate::error::require;
use crate::files;
use crate::models::saved;
use crate::report::manifest::Manifest;
use crate::report::results::{Results, read_versioned};

pub const STATE_DIR: &str = ".cb";
/// Where the new content is put together.
pub const STAGING_DIR: &str = ".cb/staging";
const FILE: &str = ".cb/files.json";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Ledger {
    format: u32,
    /// Each file that `cb` wrote, with its content then.
    pub files: BTreeMap<PathBuf, Hash>,
    /// The results folders of a benchmark's data sets. Each has a ledger of its own.
    pub subfolders: BTreeSet<PathBuf>,
    /// Set while the staged files replace the old ones. It has those that get no successor.
    pub outgoing: Option<BTreeSet<PathBuf>>,
}

/// Whether a command stopped while it replaced the results in `folder`.
pub fn is_incomplete(folder: &Path) -> bool {
    folder.join(FILE).exists() && Ledger::read(folder).is_ok_and(|it| it.outgoing.is_some())
}

impl Ledger {
    pub fn new(files: BTreeMap<PathBuf, Hash>) -> Self {
        Self { format: FORMAT, files, subfolders: BTreeSet::new(), outgoing: None }
    }

    pub fn read(root: &Path) -> Result<Self> {
        let file = root.join(FILE);
        if !file.exists() {
            return Ok(Self::new(unrecorded::files(root)));
        }
        let ledger: Self = read_versioned(&file, FORMAT)?;
        let outgoing = ledger.outgoing.iter().flatten();
        let mut names = ledger.files.keys().chain(&ledger.subfolders).chain(outgoing);
        require!(
            names.all(|name| files::is_below(name)),
            "{} lists a path outside",
            file.display()
        );
        Ok(ledger)
    }

    pub fn write(&self, root: &Path) -> Result<()> {
        files::write(&root.join(FILE), serde_json::to_string_pretty(self)? + "\n")
    }

    pub fn owns(&self, name: &Path) -> bool {
        self.files.contains_key(name) || self.outgoing.iter().any(|names| names.contains(name))
    }

    /// The first half of a replacement. Like the second, it can be repeated after a stop.
    pub fn remove_old(&self, root: &Path) -> Result<()> {
        let mut names = files::list_recursive(&root.join(STAGING_DIR))?;
        names.extend(self.outgoing.iter().flatten().cloned());
        names.sort_by_key(|name| reading_order(name));
        for name in names.iter().filter(|name| link_in(root, name).is_none()) {
            let file = root.join(name);
            if file.is_file() {
                fs::remove_file(&file)
                    .with_context(|| format!("cannot replace {}", file.display()))?;
            }
            // This stops at the first folder that still holds something.
            let mut folders = file.ancestors().skip(1).take_while(|folder| *folder != root);
            let _ = folders.try_for_each(fs::remove_dir);
        }
        Ok(())
    }

    /// The second half of a replacement.
    pub fn add_new(&mut self, root: &Path) -> Result<()> {
        let staging = root.join(STAGING_DIR);
        let mut names = files::list_recursive(&staging)?;
        names.sort_by_key(|name| reading_order(name));
        for name in names.iter().rev() {
            require_no_link(root, name)?;
            let file = root.join(name);
            (file.parent().map_or(Ok(()), fs::create_dir_all))
                .and_then(|()| fs::rename(staging.join(name), &file))
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
        self.outgoing = None;
        self.write(root)
    }
}

/// Lowest for the files through which readers find the others.
fn reading_order(name: &Path) -> u8 {
    match name {
        _ if name == Results::FILE || name == Manifest::FILE => 0,
        _ if name.ends_with(saved::Manifest::FILE) => 1,
        _ => 2,
    }
}

/// A symbolic link on the way from `root` to its file `name`, that file included.
pub fn link_in(root: &Path, name: &Path) -> Option<PathBuf> {
    let parts = name.ancestors().filter(|part| part.file_name().is_some());
    parts.map(|part| root.join(part)).find(|path| path.is_symlink())
}

pub fn require_no_link(root: &Path, name: &Path) -> Result<()> {
    let link = link_in(root, name);
    require!(
        link.is_none(),
        "{} is a link, and cb writes nothing outside the results folder; remove it, or choose another --out",
        link.unwrap_or_default().display()
    );
    Ok(())
}
