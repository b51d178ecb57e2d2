//! Lists, verifies and garbage-collects the cache, safely while other commands use it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::artifact::ArtifactManifest;
use super::index::CacheIndex;
use super::key::Digest;
use super::layout::{CacheBucket, CacheLayout, FILES, MANIFEST};
use super::lease::LiveKeys;
use super::slurm;
use super::store::{file_identity, manifest_index_key};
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
            bytes: file_metadata(&path).map(|metadata| metadata.len()).sum(),
            idle: used.and_then(|used| used.elapsed().ok()).unwrap_or_default(),
            path,
        }
    }

    /// An artifact's kind of step and subject.
    pub fn description(&self) -> (String, String) {
        let manifest = json::read::<ArtifactManifest>(&self.path.join(MANIFEST));
        manifest.map_or(("damaged".into(), String::new()), |found| (found.kind, found.subject))
    }

    /// Rehashes an artifact's files, and describes the first mismatch.
    fn find_damage(&self) -> Option<String> {
        let Ok(manifest) = json::read::<ArtifactManifest>(&self.path.join(MANIFEST)) else {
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

/// The metadata of the file at `path`, or of all files below it.
fn file_metadata(path: &Path) -> impl Iterator<Item = fs::Metadata> {
    let nested =
        files::list_recursive(path).map(|names| names.iter().map(|name| path.join(name)).collect());
    nested.unwrap_or(vec![path.to_owned()]).into_iter().filter_map(|file| file.metadata().ok())
}

/// The entries that garbage collection deleted, or would delete in a dry run.
#[derive(Default)]
pub struct GcReport {
    pub deleted: Vec<CacheEntry>,
    /// Entries that were kept only because running commands use them.
    pub kept: Vec<CacheEntry>,
}

pub struct Cache(CacheLayout);

impl Cache {
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self(
            CacheLayout::create(folder)
                .with_context(|| format!("cannot use {}", folder.display()))?,
        ))
    }

    fn entries(&self, bucket: CacheBucket) -> Result<Vec<CacheEntry>> {
        self.0.bucket(bucket).read_dir()?.map(|entry| Ok(CacheEntry::at(entry?.path()))).collect()
    }

    pub fn artifacts(&self) -> Result<Vec<CacheEntry>> {
        self.entries(CacheBucket::Artifacts)
    }

    /// The partial output and checkpoints of unfinished steps.
    pub fn unfinished(&self) -> Result<Vec<CacheEntry>> {
        let buckets = [CacheBucket::Building, CacheBucket::Checkpoints, CacheBucket::Slurm];
        let entries = buckets.into_iter().map(|bucket| self.entries(bucket));
        Ok(entries.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    pub fn logs(&self) -> Result<Vec<CacheEntry>> {
        self.entries(CacheBucket::Logs)
    }

    /// Rehashes every artifact, and deletes the damaged ones so that they are rebuilt. Returns the
    /// number of artifacts, and a label and a problem for each damaged one.
    pub fn verify(&self) -> Result<(usize, Vec<(String, String)>)> {
        let artifacts = self.artifacts()?;
        let total = artifacts.len();
        let suspects: Vec<CacheEntry> =
            artifacts.into_par_iter().filter(|artifact| artifact.find_damage().is_some()).collect();
        let live = self.live_keys()?;
        let index = CacheIndex::open(self.0.index());
        let mut damaged = Vec::new();
        // Check again under the lock: a concurrent rebuild or deletion looks like damage.
        for artifact in suspects.iter().filter(|artifact| artifact.path.exists()) {
            let Some(problem) = artifact.find_damage() else { continue };
            let (kind, subject) = artifact.description();
            damaged.push((format!("{:.16} {kind} {subject}", artifact.name), problem));
            // Without cached hashes, the next command that uses it also detects the damage.
            remove_from_index(&index, artifact);
            if !live.contains(&artifact.name) {
                files::remove(&artifact.path)?;
            }
        }
        index.save()?;
        Ok((total, damaged))
    }

    /// Deletes leftovers of crashes, entries unused for `age`, and the given `folders`.
    pub fn collect(&self, age: Duration, folders: &[PathBuf], dry_run: bool) -> Result<GcReport> {
        let live = self.live_keys()?;
        let mut report = GcReport::default();
        let mut classify = |entry, in_use| {
            if in_use { &mut report.kept } else { &mut report.deleted }.push(entry);
        };
        for bucket in CacheBucket::ALL {
            for entry in self.entries(bucket)? {
                let is_leftover = matches!(bucket, CacheBucket::Building | CacheBucket::Locks)
                    || entry.name.ends_with(".partial");
                if is_leftover || entry.idle >= age {
                    let in_use = live.contains(&entry.name);
                    classify(entry, in_use);
                }
            }
        }
        for folder in folders.iter().filter(|folder| folder.exists()) {
            classify(CacheEntry::at(folder.clone()), live.commands > 0);
        }
        if !dry_run {
            let index = CacheIndex::open(self.0.index());
            for entry in &report.deleted {
                remove_from_index(&index, entry);
                files::remove(&entry.path)
                    .with_context(|| format!("cannot remove {}", entry.path.display()))?;
            }
            live.remove_stale_leases();
            // Stale entries do no harm, and the disk may still be full.
            let _ = index.save();
        }
        Ok(report)
    }

    fn live_keys(&self) -> Result<LiveKeys> {
        let has_jobs = slurm::has_jobs(&self.0.root, &self.0.bucket(CacheBucket::Slurm))?;
        Ok(LiveKeys::scan(&self.0, has_jobs)?)
    }
}

fn remove_from_index(index: &CacheIndex, entry: &CacheEntry) {
    if entry.path.join(FILES).exists() {
        index.remove(&manifest_index_key(&entry.name));
    }
    file_metadata(&entry.path).for_each(|file| index.remove(&file_identity(&file).0));
}
