//! Puts a folder's new content together out of sight, and then exchanges it for the old.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use blake3::Hash;

use super::ledger::{Ledger, STAGING_DIR, STATE_DIR, is_incomplete, link_in, require_no_link};
use crate::error::bad_input;
use crate::files;
use crate::report::history;
use crate::report::manifest::Manifest;
use crate::report::results::ANALYSIS_DIR;

/// A results folder that this command has to itself. Nothing in it changes until [`Self::commit`].
pub struct OutputFolder {
    root: PathBuf,
    old: Ledger,
    /// The old files that stay, unless they are staged too.
    kept_files: Mutex<BTreeSet<PathBuf>>,
    /// The subfolders that belong to the new results.
    subfolders: Mutex<BTreeSet<PathBuf>>,
    _lock: File,
}

impl OutputFolder {
    /// Waits for any other command that writes to the folder, and finishes what a stopped one left.
    pub fn open(root: &Path) -> Result<Self> {
        let (staging, lock) = (root.join(STAGING_DIR), Path::new(STATE_DIR).join("lock"));
        [&lock, Path::new(STAGING_DIR)].iter().try_for_each(|name| require_no_link(root, name))?;
        let lock = (fs::create_dir_all(root.join(STATE_DIR)))
            .and_then(|()| File::create(root.join(lock)))
            .and_then(|file| file.lock().map(|()| file))
            .map_err(|error| bad_input!("cannot write to {}: {error}", root.display()))?;

        let mut old = Ledger::read(root)?;
        if old.outgoing.is_some() {
            fs::create_dir_all(&staging)?;
            old.remove_old(root)?;
            // A benchmark's tables are only right once all its data sets' folders are new.
            if staging.join(Manifest::FILE).exists() {
                files::remove(&staging)?;
                fs::create_dir(&staging)?;
            }
            old.add_new(root)?;
        }
        files::remove(&staging)?;
        fs::create_dir(&staging)?;
        let (kept_files, subfolders) = Default::default();
        Ok(Self { root: root.to_owned(), old, kept_files, subfolders, _lock: lock })
    }

    /// Fails if something that is not `cb`'s is in the way of one of `outputs`, which are in `root`.
    pub fn require_free(root: &Path, outputs: &[PathBuf]) -> Result<()> {
        let ledger = Ledger::read(root)?;
        for name in outputs.iter().filter_map(|output| output.strip_prefix(root).ok()) {
            require_no_link(root, name)?;
            let file = root.join(name);
            if file.is_file() && !ledger.owns(name) {
                return Err(not_ours(&file));
            }
        }
        Ok(())
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where to write the new file or folder of this name.
    pub fn staged(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.join(STAGING_DIR).join(name)
    }

    /// Where to read what will have this name.
    pub fn locate(&self, name: &str) -> PathBuf {
        Some(self.staged(name)).filter(|path| path.exists()).unwrap_or_else(|| self.root.join(name))
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<()> {
        files::write(&self.staged(name), content)
    }

    /// Copies a file or a folder, but for files that are in place already. An analysis is always
    /// staged whole, for the report to read.
    pub fn copy(&self, from: &Path, name: &Path) -> Result<()> {
        if from.is_dir() {
            let mut files = files::list_recursive(from)?.into_iter();
            return files.try_for_each(|file| self.copy(&from.join(&file), &name.join(&file)));
        }
        let is_in_place =
            |hash| files::hash(from).is_ok_and(|new| new == hash) && self.is_intact(name, hash);
        if !name.starts_with(ANALYSIS_DIR)
            && self.old.files.get(name).copied().is_some_and(is_in_place)
        {
            self.kept_files.lock().unwrap().insert(name.to_owned());
            return Ok(());
        }
        files::replace(&self.staged(name), |to| Ok(fs::copy(from, to).map(drop)?))
    }

    /// Keeps the old files whose names `is_wanted`.
    pub fn keep(&self, is_wanted: impl Fn(&Path) -> bool) {
        let wanted = self.old.files.keys().filter(|name| is_wanted(name));
        self.kept_files.lock().unwrap().extend(wanted.cloned());
    }

    /// Keeps the folders of an earlier benchmark's data sets.
    pub fn keep_subfolders(&self) {
        self.subfolders.lock().unwrap().extend(self.old.subfolders.iter().cloned());
    }

    /// Opens the folder of one data set.
    pub fn subfolder(&self, name: &str) -> Result<Self> {
        require_no_link(&self.root, name.as_ref())?;
        Self::open(&self.root.join(name))
    }

    /// Makes a subfolder a part of these results, to be emptied when later ones replace them.
    pub fn adopt(&self, name: &str) {
        self.subfolders.lock().unwrap().insert(name.into());
    }

    /// Replaces the content of this folder and of its open `subfolders`. Returns warnings.
    pub fn commit(self, mut subfolders: Vec<Self>) -> Result<Vec<String>> {
        let current = self.subfolders.lock().unwrap().clone();
        let mut dropped = Vec::from_iter(self.old.subfolders.difference(&current));
        dropped.retain(|name| self.root.join(name).is_dir() && link_in(&self.root, name).is_none());
        for name in &dropped {
            subfolders.push(Self::open(&self.root.join(name))?);
        }
        // Whatever is refused is refused before anything changes.
        let plan = self.plan()?;
        let plans = subfolders.iter().map(Self::plan).collect::<Result<Vec<_>>>()?;
        subfolders.iter().chain([&self]).try_for_each(Self::add_to_history)?;

        let mut warnings = Vec::new();
        let mut ledger = self.begin(plan, &mut warnings)?;
        for (folder, plan) in subfolders.iter().zip(plans) {
            folder.begin(plan, &mut warnings)?.add_new(&folder.root)?;
        }
        drop(subfolders);
        for folder in dropped.iter().map(|name| self.root.join(name)) {
            files::remove(&folder.join(STATE_DIR))?;
            // It stays if the user has put something in it.
            let _ = fs::remove_dir(folder);
        }
        ledger.subfolders = current;
        ledger.add_new(&self.root)?;
        Ok(warnings)
    }

    fn add_to_history(&self) -> Result<()> {
        let Some((name, content)) = history::next_entry(&self.root)? else { return Ok(()) };
        require_no_link(&self.root, &name)?;
        files::write(&self.root.join(name), content)
    }

    fn is_intact(&self, name: &Path, hash: Hash) -> bool {
        link_in(&self.root, name).is_none()
            && files::hash(&self.root.join(name)).is_ok_and(|found| found == hash)
    }

    /// Fails if a staged file would replace anything that is not `cb`'s.
    fn plan(&self) -> Result<Plan> {
        let kept = self.kept_files.lock().unwrap();
        let mut files =
            BTreeMap::from_iter(kept.iter().map(|name| (name.clone(), self.old.files[name])));
        let mut edited = Vec::new();
        for name in files::list_recursive(&self.staged(""))? {
            require_no_link(&self.root, &name)?;
            let (file, hash) = (self.root.join(&name), files::hash(&self.staged(&name))?);
            let found = file.exists().then(|| files::hash(&file).map_err(|_| not_ours(&file)));
            match (found.transpose()?, self.old.files.get(&name)) {
                (None, _) => {
                    let in_the_way = file.ancestors().find(|folder| folder.is_file());
                    in_the_way.map_or(Ok(()), |file| Err(not_ours(file)))?;
                }
                (Some(found), None) if found == hash => {
                    fs::remove_file(self.staged(&name))?;
                    continue;
                }
                (Some(_), None) => return Err(not_ours(&file)),
                (Some(found), Some(&written)) => {
                    edited.extend((found != written && found != hash).then_some(file));
                }
            }
            files.insert(name, hash);
        }
        let outgoing = (self.old.files.iter())
            .filter(|&(name, &hash)| !files.contains_key(name) && self.is_intact(name, hash))
            .map(|(name, _)| name.clone())
            .collect();
        let subfolders = &self.old.subfolders | &self.subfolders.lock().unwrap();
        let mut ledger = Ledger::new(files);
        (ledger.subfolders, ledger.outgoing) = (subfolders, Some(outgoing));
        Ok(Plan { ledger, edited })
    }

    /// Removes the old files. From here on, the next command finishes the change if this one stops.
    fn begin(&self, Plan { ledger, edited }: Plan, warnings: &mut Vec<String>) -> Result<Ledger> {
        for file in edited {
            let copy = name_for_edited(&file);
            fs::copy(&file, &copy).with_context(|| format!("cannot write {}", copy.display()))?;
            let (file, copy) = (file.display(), copy.display());
            warnings.push(format!("{file} had been edited; that version is now {copy}"));
        }
        ledger.write(&self.root)?;
        ledger.remove_old(&self.root)?;
        Ok(ledger)
    }
}

impl Drop for OutputFolder {
    fn drop(&mut self) {
        // The next command needs the staged files only to finish a replacement.
        if !is_incomplete(&self.root) {
            let _ = files::remove(&self.root.join(STAGING_DIR));
        }
    }
}

struct Plan {
    ledger: Ledger,
    /// The files to be replaced that the user has changed since `cb` wrote them.
    edited: Vec<PathBuf>,
}

fn not_ours(path: &Path) -> anyhow::Error {
    bad_input!("{} was not written by cb; move it, or choose another --out", path.display())
}

/// The first of `table.edited.tex`, `table.edited-2.tex`, ... that is free.
fn name_for_edited(file: &Path) -> PathBuf {
    let marks = ["edited".to_owned()].into_iter().chain((2..).map(|n| format!("edited-{n}")));
    let extension = file.extension().unwrap_or_default();
    marks
        .map(|mark| file.with_extension(mark).with_added_extension(extension))
        .find(|name| name.symlink_metadata().is_err())
        .expect("there are infinitely many names")
}
