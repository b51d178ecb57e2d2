//! The results that a folder has held, with the user's code that made them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::manifest::Manifest;
use super::results::{Results, RunResult, read_versioned};
use crate::error::require;
use crate::files;
use crate::models::Sources;

const FOLDER: &str = ".cb/history";
const FORMAT: u32 = 1;
/// A larger file is data rather than code, and is known by its hash alone.
const MAX_CODE_BYTES: u64 = 256 << 10;

/// All that a folder said at one time.
#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    format: u32,
    /// One for each data set.
    pub results: Vec<Results>,
    /// The text of each of the user's source files, by its name.
    pub code: BTreeMap<PathBuf, String>,
}

impl Snapshot {
    /// What is in a results folder now.
    pub fn of(root: &Path) -> Result<Self> {
        let folders = match Manifest::find(root)? {
            Some(manifest) => {
                manifest.datasets.iter().map(|dataset| root.join(&dataset.folder)).collect()
            }
            None => vec![root.to_owned()],
        };
        let mut snapshot = Self { format: FORMAT, results: Vec::new(), code: BTreeMap::new() };
        for folder in folders {
            let results = Results::read(&folder)?;
            for model in results.runs.iter().filter_map(|run| run.models.first()) {
                snapshot.code.extend(code(&folder, model.as_ref()));
            }
            snapshot.results.push(results);
        }
        Ok(snapshot)
    }

    /// The earlier results with this number, from 1.
    pub fn earlier(root: &Path, number: usize) -> Result<Self> {
        let file = file(root, number);
        require!(
            file.exists(),
            "{} has no earlier results number {number}; see `cb history`",
            root.display()
        );
        read_versioned(&file, FORMAT)
    }

    /// Each run, named with its data set.
    pub fn runs(&self) -> impl Iterator<Item = (String, &Results, &RunResult)> {
        self.results.iter().flat_map(move |results| {
            results.runs.iter().map(move |run| {
                match results.dataset.as_ref().filter(|_| self.results.len() > 1) {
                    Some(dataset) => (format!("{} on {dataset}", run.name), results, run),
                    None => (run.name.clone(), results, run),
                }
            })
        })
    }

    /// Whether the two have the same scores, settings and files, whenever they were made.
    pub fn is_same(&self, other: &Self) -> bool {
        let content = |snapshot: &Self| {
            let run = |(name, results, run): (_, &Results, &RunResult)| {
                let files = run.basis.as_ref().map(|basis| &basis.files);
                serde_json::json!([
                    name,
                    results.data.hashes,
                    run.audit,
                    run.test,
                    run.config,
                    files
                ])
            };
            Vec::from_iter(snapshot.runs().map(run))
        };
        content(self) == content(other)
    }
}

/// The text files among a saved model's sources.
fn code(root: &Path, model: &Path) -> Vec<(PathBuf, String)> {
    let Ok(copies) = Sources::in_model(&root.join(model)) else { return Vec::new() };
    let read = |name: &PathBuf| {
        let file = copies.copy_of(name).canonicalize().ok()?;
        let is_inside = file.starts_with(root.canonicalize().ok()?);
        let is_code = is_inside && file.metadata().ok()?.len() <= MAX_CODE_BYTES;
        Some((name.clone(), is_code.then(|| fs::read_to_string(file).ok())??))
    };
    copies.names.iter().filter_map(read).collect()
}

fn file(root: &Path, number: usize) -> PathBuf {
    root.join(FOLDER).join(format!("{number}.json"))
}

/// The numbers of a folder's earlier results, in order.
pub fn numbers(root: &Path) -> Vec<usize> {
    let names = files::list_recursive(&root.join(FOLDER)).unwrap_or_default();
    let mut numbers =
        Vec::from_iter(names.iter().filter_map(|name| name.file_stem()?.to_str()?.parse().ok()));
    numbers.sort_unstable();
    numbers
}

/// The name and the content of the file that keeps the folder's results, unless it has them already.
pub(super) fn next_entry(root: &Path) -> Result<Option<(PathBuf, Vec<u8>)>> {
    let Ok(current) = Snapshot::of(root) else { return Ok(None) };
    let last = numbers(root).pop().unwrap_or(0);
    if Snapshot::earlier(root, last).is_ok_and(|last| last.is_same(&current)) {
        return Ok(None);
    }
    Ok(Some((file(Path::new(""), last + 1), serde_json::to_vec(&current)?)))
}
