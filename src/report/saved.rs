//! Reads results from output folders.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::manifest::Manifest;
use super::results::Results;
use crate::error::require;

pub struct SavedResults {
    pub folder: PathBuf,
    pub results: Results,
    /// Whether it was found through a `benchmark.json`.
    pub(super) is_from_benchmark: bool,
}

impl SavedResults {
    /// The results in `folder`, or those of each data set if it holds a benchmark. Never empty.
    pub fn read_all(folder: &Path) -> Result<Vec<Self>> {
        let Some(manifest) = Manifest::find(folder)? else { return Ok(vec![Self::read(folder)?]) };
        require!(!manifest.datasets.is_empty(), "{} lists no data set", folder.display());
        let mut all = Vec::new();
        for dataset in manifest.datasets {
            let mut saved = Self::read(&folder.join(dataset.folder))?;
            (saved.results.dataset, saved.is_from_benchmark) = (Some(dataset.name), true);
            all.push(saved);
        }
        Ok(all)
    }

    fn read(folder: &Path) -> Result<Self> {
        require!(
            folder.join(Results::FILE).is_file(),
            "{} has no {}; name a folder that `cb run` wrote",
            folder.display(),
            Results::FILE
        );
        Ok(Self {
            folder: folder.into(),
            results: Results::read(folder)?,
            is_from_benchmark: false,
        })
    }

    pub(super) fn is_in(&self, folder: &Path) -> bool {
        folder.canonicalize().is_ok_and(|folder| self.folder.canonicalize().ok() == Some(folder))
    }

    /// Whether their runs can be paired: they share test rows, and name no different data sets.
    pub(super) fn is_paired_with(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.results, &other.results);
        let names = ours.dataset.as_ref().zip(theirs.dataset.as_ref());
        ours.main_test_set().is_some()
            && ours.main_test_set() == theirs.main_test_set()
            && names.is_none_or(|(ours, theirs)| ours == theirs)
    }

    /// The results, with paths that are valid from `out`.
    pub(super) fn relocate(mut self, out: &Path) -> Result<Results> {
        if !self.is_in(out) {
            let absolute = self.folder.canonicalize()?;
            for run in &mut self.results.runs {
                let files = [&mut run.analysis, &mut run.traces, &mut run.confused_images];
                for path in run
                    .predictions
                    .iter_mut()
                    .chain(&mut run.models)
                    .chain(files.into_iter().flatten())
                {
                    *path = absolute.join(&path).display().to_string();
                }
            }
        }
        Ok(self.results)
    }
}
