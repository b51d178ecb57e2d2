//! Shows, checks and empties the cache, around the commands that are using it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::artifact::Manifest;
use super::index::Index;
use super::key::Digest;
use super::layout::{CacheBucket, CacheLayout, FILES, MANIFEST};
use super::lease::Census;
use super::slurm::Queue;
use super::store::{identify, manifest_entry};
use crate::{files, json};

/// A file or folder of the cache.
pub struct CacheEntry {
    pub path: PathBuf,
    pub name: String,
    pub bytes: u64,
    /// The time since it was last used.
    pub idle: Duration,
}

impl CacheEntry {
    pub fn at(path: PathBuf) -> Self {
        let used = path.metadata().and_then(|metadata| metadata.modified()).ok();
        Self {
            name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            bytes: contents(&path).map(|metadata| metadata.len()).sum(),
            idle: used.and_then(|used| used.elapsed().ok()).unwrap_or_default(),
            path,
        }
    }

    /// An artifact's kind of step and subject.
    pub fn description(&self) -> (String, String) {
        let manifest = json::read::<Manifest>(&self.path.join(MANIFEST));
        manifest.map_or(("damaged".into(), String::new()), |known| (known.kind, known.subject))
    }

    /// What is wrong with an artifact, found by reading all of it.
    fn damage(&self) -> Option<String> {
        let Ok(manifest) = json::read::<Manifest>(&self.path.join(MANIFEST)) else {
            return Some(format!("{MANIFEST} is missing or damaged"));
        };
        manifest.files.iter().find_map(|(name, expected)| {
            let file = File::open(self.path.join(FILES).join(name));
            match file.and_then(|file| Digest::of_file(&file)) {
                Ok(found) if found == *expected => None,
                Ok(_) => Some(format!("{} has changed", name.display())),
                Err(error) => Some(format!("{}: {error}", name.display())),
            }
        })
    }
}

/// The file at `path`, or the files below it.
fn contents(path: &Path) -> impl Iterator<Item = fs::Metadata> {
    let below =
        files::list_recursive(path).map(|names| names.iter().map(|name| path.join(name)).collect());
    below.unwrap_or(vec![path.to_owned()]).into_iter().filter_map(|file| file.metadata().ok())
}

/// What a cleaning took, or would take.
#[derive(Default)]
pub struct GcReport {
    pub taken: Vec<CacheEntry>,
    /// What running commands kept from being taken.
    pub spared: Vec<CacheEntry>,
}

pub struct Cache(CacheLayout);

impl Cache {
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self(
            CacheLayout::create(folder)
                .with_context(|| format!("cannot use {}", folder.display()))?,
        ))
    }

    fn entries(&self, shelf: CacheBucket) -> Result<Vec<CacheEntry>> {
        self.0.shelf(shelf).read_dir()?.map(|entry| Ok(CacheEntry::at(entry?.path()))).collect()
    }

    pub fn artifacts(&self) -> Result<Vec<CacheEntry>> {
        self.entries(CacheBucket::Artifacts)
    }

    /// What steps that have not finished are building, or will go on from.
    pub fn unfinished(&self) -> Result<Vec<CacheEntry>> {
        let shelves = [CacheBucket::Building, CacheBucket::Checkpoints, CacheBucket::Slurm];
        let entries = shelves.into_iter().map(|shelf| self.entries(shelf));
        Ok(entries.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    pub fn logs(&self) -> Result<Vec<CacheEntry>> {
        self.entries(CacheBucket::Logs)
    }

    /// Reads every artifact, and removes those that are damaged so that they are built again.
    /// Returns how many there were, and the damaged ones with their faults.
    pub fn verify(&self) -> Result<(usize, Vec<(String, String)>)> {
        let artifacts = self.artifacts()?;
        let total = artifacts.len();
        let suspects: Vec<CacheEntry> =
            artifacts.into_par_iter().filter(|artifact| artifact.damage().is_some()).collect();
        let census = self.census()?;
        let index = Index::open(self.0.index());
        let mut faults = Vec::new();
        // One that was being replaced or collected only seemed damaged.
        for artifact in suspects.iter().filter(|artifact| artifact.path.exists()) {
            let Some(fault) = artifact.damage() else { continue };
            let (kind, subject) = artifact.description();
            faults.push((format!("{:.16} {kind} {subject}", artifact.name), fault));
            // Without its remembered hashes, the next command to ask for it sees the damage too.
            forget(&index, artifact);
            if !census.holds(&artifact.name) {
                files::remove(&artifact.path)?;
            }
        }
        index.save()?;
        Ok((total, faults))
    }

    /// Takes what crashes left behind, what has been idle for `age`, and the `folders` named.
    pub fn collect(&self, age: Duration, folders: &[PathBuf], dry_run: bool) -> Result<GcReport> {
        let census = self.census()?;
        let mut harvest = GcReport::default();
        let mut sort = |entry, in_use| {
            if in_use { &mut harvest.spared } else { &mut harvest.taken }.push(entry);
        };
        for shelf in CacheBucket::ALL {
            for entry in self.entries(shelf)? {
                let is_scrap = matches!(shelf, CacheBucket::Building | CacheBucket::Locks)
                    || entry.name.ends_with(".partial");
                if is_scrap || entry.idle >= age {
                    let in_use = census.holds(&entry.name);
                    sort(entry, in_use);
                }
            }
        }
        for folder in folders.iter().filter(|folder| folder.exists()) {
            sort(CacheEntry::at(folder.clone()), census.users > 0);
        }
        if !dry_run {
            let index = Index::open(self.0.index());
            for entry in &harvest.taken {
                forget(&index, entry);
                files::remove(&entry.path)
                    .with_context(|| format!("cannot remove {}", entry.path.display()))?;
            }
            census.sweep();
            // Stale entries do no harm, and the disk may still be full.
            let _ = index.save();
        }
        Ok(harvest)
    }

    fn census(&self) -> Result<Census> {
        let has_jobs = || !Queue::of(&self.0.root).ask().is_ok_and(|names| names.is_empty());
        let submitted = self.0.shelf(CacheBucket::Slurm).read_dir()?.next().is_some();
        Ok(Census::take(&self.0, submitted && has_jobs())?)
    }
}

fn forget(index: &Index, entry: &CacheEntry) {
    if entry.path.join(FILES).exists() {
        index.forget(&manifest_entry(&entry.name));
    }
    contents(&entry.path).for_each(|file| index.forget(&identify(&file).0));
}
