//! `cb cache`

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use indicatif::{HumanBytes, HumanDuration};

use super::options::cache_folder;
use super::print;
use crate::engine::gc::{Cache, CacheEntry, GcReport};
use crate::llm::REPLIES;
use crate::pipeline::Exit;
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
    /// Read every artifact, and drop the damaged ones so that they are built again.
    Verify,
    /// Free space. What a running command uses is never taken.
    Gc(Gc),
}

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cb cache gc --older-than 7\n  cb cache gc --all --downloads")]
pub struct Gc {
    /// Take what has not been used for so many days.
    #[arg(long, value_name = "DAYS", default_value_t = 30)]
    older_than: u32,
    /// Take all that can be computed again, whatever its age.
    #[arg(long, conflicts_with = "older_than")]
    all: bool,
    /// Also take every download.
    #[arg(long)]
    downloads: bool,
    /// Also take every LLM reply. They will have to be paid for again.
    #[arg(long)]
    replies: bool,
    /// Say what would be taken, and take nothing.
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
    let inside = |name| {
        let entries = folder.join(name).read_dir().into_iter().flatten().flatten();
        entries.map(|entry| CacheEntry::at(entry.path())).collect()
    };
    let others = [
        ("unfinished work", cache.unfinished()?),
        ("logs", cache.logs()?),
        ("downloads", inside(DOWNLOADS)),
        ("LLM replies", inside(REPLIES)),
        ("event logs", inside(EVENTS)),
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
    print(text_table(&["Key", "Kind", "Made for", "Size", "Last used"], 3, rows))
}

fn verify(cache: &Cache) -> Result<Exit> {
    let (total, faults) = cache.verify()?;
    faults.iter().try_for_each(|(artifact, fault)| print(format!("{artifact}: {fault}")))?;
    if faults.is_empty() {
        print(format!("All {total} artifacts are whole."))?;
        return Ok(Exit::Done);
    }
    let damaged = faults.len();
    print(format!("{damaged} of {total} artifacts were damaged, and will be built again."))?;
    Ok(Exit::Failed)
}

impl Gc {
    fn run(self, cache: &Cache, folder: &Path) -> Result<()> {
        let days = if self.all { 0 } else { self.older_than };
        let named = [(self.downloads, DOWNLOADS), (self.replies, REPLIES)];
        let folders: Vec<_> =
            named.iter().filter(|(wanted, _)| *wanted).map(|(_, name)| folder.join(name)).collect();
        let GcReport { taken, spared } =
            cache.collect(Duration::from_hours(24) * days, &folders, self.dry_run)?;
        print(format!("{} {}.", if self.dry_run { "Would free" } else { "Freed" }, size(&taken)))?;
        if size(&spared).0 > 0 {
            print(format!("Kept {} that running commands use.", size(&spared)))?;
        }
        Ok(())
    }
}
