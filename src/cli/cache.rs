//! `cb cache`

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use indicatif::{HumanBytes, HumanDuration};

use super::options::cache_folder;
use crate::data::vectors::VECTOR_CACHE;
use crate::engine::gc::{Cache, CacheEntry, GcReport};
use crate::llm::REPLIES;
use crate::messages::print;
use crate::pipeline::Exit;
use crate::plural::counted;
use crate::remote::DOWNLOADS;
use crate::report::text_table;
use crate::track::EVENTS;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what the cache holds, by kind.
    List {
        /// List every artifact, the largest first.
        #[arg(long)]
        each: bool,
    },
    /// Check every artifact, and delete the damaged ones so that they are rebuilt.
    Verify,
    /// Free disk space. Entries that a running command uses are never deleted.
    Gc(GcArgs),
}

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cb cache gc --older-than 7\n  cb cache gc --all --downloads")]
pub struct GcArgs {
    /// Delete entries that have not been used for this many days.
    #[arg(long, value_name = "DAYS", default_value_t = 30)]
    older_than: u32,
    /// Delete everything that can be recomputed, regardless of age.
    #[arg(long, conflicts_with = "older_than")]
    all: bool,
    /// Also delete all downloads.
    #[arg(long)]
    downloads: bool,
    /// Also delete all LLM replies. Requesting them again costs money.
    #[arg(long)]
    replies: bool,
    /// Show how much would be freed, and delete nothing.
    #[arg(long)]
    dry_run: bool,
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        let folder = cache_folder()?;
        let cache = Cache::open(&folder)?;
        match self {
            Self::List { each: false } => summarise(&cache, &folder)?,
            Self::List { each: true } => list(&cache)?,
            Self::Verify => return verify(&cache),
            Self::Gc(gc) => gc.run(&cache, &folder)?,
        }
        Ok(Exit::Done)
    }
}

fn size(entries: &[CacheEntry]) -> HumanBytes {
    HumanBytes(entries.iter().map(|entry| entry.bytes).sum())
}

fn ago(idle: Duration) -> String {
    format!("{} ago", HumanDuration(idle))
}

fn summarise(cache: &Cache, folder: &Path) -> Result<()> {
    let mut kinds: BTreeMap<String, Vec<CacheEntry>> = BTreeMap::new();
    for artifact in cache.artifacts()? {
        kinds.entry(artifact.description().0).or_default().push(artifact);
    }
    let entries_in = |name| {
        let entries = folder.join(name).read_dir().into_iter().flatten().flatten();
        entries.map(|entry| CacheEntry::at(entry.path())).collect()
    };
    let others = [
        ("unfinished work", cache.unfinished()?),
        ("logs", cache.logs()?),
        ("downloads", entries_in(DOWNLOADS)),
        ("encoded images and texts", entries_in(VECTOR_CACHE)),
        ("LLM replies", entries_in(REPLIES)),
        ("event logs", entries_in(EVENTS)),
    ];
    let groups = kinds.into_iter().chain(others.map(|(name, entries)| (name.into(), entries)));
    let mut total = 0;
    let rows = groups.filter_map(|(name, entries)| {
        let idle = entries.iter().map(|entry| entry.idle).min()?;
        total += size(&entries).0;
        Some(vec![name, entries.len().to_string(), size(&entries).to_string(), ago(idle)])
    });
    let rows = text_table(&["Kind", "Entries", "Size", "Last used"], 1, rows);
    print(format!("{rows}\n\n{} in {}", HumanBytes(total), folder.display()))
}

fn list(cache: &Cache) -> Result<()> {
    let mut artifacts = cache.artifacts()?;
    artifacts.sort_by_key(|artifact| std::cmp::Reverse(artifact.bytes));
    let rows = artifacts.iter().map(|artifact| {
        let ((kind, subject), bytes) = (artifact.description(), HumanBytes(artifact.bytes));
        vec![format!("{:.16}", artifact.name), kind, subject, bytes.to_string(), ago(artifact.idle)]
    });
    print(text_table(&["Key", "Kind", "Subject", "Size", "Last used"], 3, rows))
}

fn verify(cache: &Cache) -> Result<Exit> {
    let (total, problems) = cache.verify()?;
    problems.iter().try_for_each(|(artifact, problem)| print(format!("{artifact}: {problem}")))?;
    if problems.is_empty() {
        print(counted(total, "[The|All] {} [artifact is|artifacts are] intact."))?;
        return Ok(Exit::Done);
    }
    let damaged = problems.len();
    print(counted(
        damaged,
        &format!("{{}} of {total} artifacts [was|were] damaged, and will be rebuilt."),
    ))?;
    Ok(Exit::Failed)
}

impl GcArgs {
    fn run(self, cache: &Cache, folder: &Path) -> Result<()> {
        let days = if self.all { 0 } else { self.older_than };
        let named =
            [(self.all, VECTOR_CACHE), (self.downloads, DOWNLOADS), (self.replies, REPLIES)];
        let folders: Vec<_> =
            named.iter().filter(|(wanted, _)| *wanted).map(|(_, name)| folder.join(name)).collect();
        let GcReport { deleted, kept } =
            cache.collect(Duration::from_hours(24) * days, &folders, self.dry_run)?;
        print(format!(
            "{} {}.",
            if self.dry_run { "Would free" } else { "Freed" },
            size(&deleted)
        ))?;
        if size(&kept).0 > 0 {
            print(format!("Kept {} that running commands use.", size(&kept)))?;
        }
        Ok(())
    }
}
