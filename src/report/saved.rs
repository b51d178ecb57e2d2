//! Reads results from output folders.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::charts::Gallery;
use super::folder::{OutputFolder, is_incomplete};
use super::manifest::Manifest;
use super::names::UniqueNames;
use super::output::TABLES_DIR;
use super::results::{ANALYSIS_DIR, MODELS_DIR, PREDICTIONS_DIR, Results, RunResult};
use crate::error::require;

pub struct SavedResults {
    pub folder: PathBuf,
    pub results: Results,
    /// Whether it was found through a `benchmark.json`.
    pub(super) is_from_benchmark: bool,
}

impl SavedResults {
    /// A results folder may be named by its JSON file.
    pub fn folder_of(name: &Path) -> PathBuf {
        let is_file = name.ends_with(Results::FILE) || name.ends_with(Manifest::FILE);
        name.parent().filter(|_| is_file).map_or(name.into(), |folder| Path::new(".").join(folder))
    }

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
            !is_incomplete(folder),
            "{} is incomplete, since the command that wrote it was stopped; run that again",
            folder.display()
        );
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

    /// The results, with their files in `out`. `slugs` has the runs' folders that are taken there.
    pub(super) fn bring_to(
        mut self,
        out: &OutputFolder,
        slugs: &mut UniqueNames,
    ) -> Result<Results> {
        for run in &mut self.results.runs {
            let slug = slugs.slug(&run.name, "run");
            copy_run_files(run, &self.folder, out, &slug)?;
        }
        Ok(self.results)
    }

    /// The results, to be written again where they are. Only their charts and tables are made anew.
    pub(super) fn keep_in(self, out: &OutputFolder) -> Results {
        out.keep(|name| !name.starts_with(Gallery::FOLDER) && !name.starts_with(TABLES_DIR));
        self.results
    }
}

/// Copies a run's files from the results in `from` to its folders `slug` in `out`, and updates its paths.
pub fn copy_run_files(
    run: &mut RunResult,
    from: &Path,
    out: &OutputFolder,
    slug: &str,
) -> Result<()> {
    let copy = |path: &mut String, name: String| {
        let source = from.join(std::mem::replace(path, name));
        // The user may have deleted the larger files.
        if source.exists() { out.copy(&source, path.as_ref()) } else { Ok(()) }
    };
    let copy_into = |folder: &str, path: &mut String| {
        let file = Path::new(path).file_name().unwrap_or_default().display().to_string();
        copy(path, format!("{folder}/{slug}/{file}"))
    };
    run.analysis.iter_mut().try_for_each(|path| copy(path, format!("{ANALYSIS_DIR}/{slug}")))?;
    let mut illustrations = run.traces.iter_mut().chain(&mut run.confused_images);
    illustrations.try_for_each(|path| copy_into(ANALYSIS_DIR, path))?;
    run.predictions.iter_mut().try_for_each(|path| copy_into(PREDICTIONS_DIR, path))?;
    run.models
        .iter_mut()
        .chain(&mut run.final_model)
        .try_for_each(|path| copy_into(MODELS_DIR, path))
}
