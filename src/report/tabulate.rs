//! Builds a benchmark from the saved results of experiments on different data.

use std::path::Path;

use anyhow::Result;

use super::benchmark::{Benchmark, Column};
use super::combine::{audited_runs, check_baseline, merge};
use super::folder::OutputFolder;
use super::names::{UniqueNames, distinct};
use super::results::Results;
use super::saved::SavedResults;
use crate::error::require;

/// Whether the results make a table of models by data sets, rather than one paired comparison.
pub fn spans_datasets(sources: &[SavedResults]) -> bool {
    sources.iter().enumerate().any(|(index, saved)| {
        saved.is_from_benchmark || sources[..index].iter().any(|other| !other.is_paired_with(saved))
    })
}

/// Makes a column of each data set. Also returns their folders in `out`, which hold their files.
pub fn tabulate(
    sources: Vec<SavedResults>,
    baseline: Option<&str>,
    folder: &OutputFolder,
) -> Result<(Benchmark, Vec<OutputFolder>)> {
    let out = folder.root();
    check_baseline(&sources, baseline)?;
    let name = match distinct(sources.iter().map(|saved| &saved.results.experiment))[..] {
        [shared] => shared.clone(),
        _ => "comparison".into(),
    };
    // No column may take the folder of another's results.
    let mut folders = UniqueNames::default();
    for saved in &sources {
        require!(!saved.is_in(out), "--out would replace the results in {}", out.display());
        name_in(saved, out).inspect(|name| drop(folders.reserve(name)));
    }

    let groups = group_by_data(sources);
    let (mut columns, mut subfolders) = (Vec::new(), Vec::new());
    for (name, group) in column_names(&groups).into_iter().zip(groups) {
        // A folder that is listed twice is its first column's.
        let is_free = |slug: &String| columns.iter().all(|column: &Column| column.folder != *slug);
        let kept = name_in(&group[0], out).filter(|slug| group.len() == 1 && is_free(slug));
        let slug = kept.unwrap_or_else(|| {
            let slug = folders.slug(&name, "dataset");
            folder.adopt(&slug);
            slug
        });
        let subfolder = folder.subfolder(&slug)?;
        let baseline = baseline.filter(|name| audited_runs(&group).contains(name));
        let results =
            Results { dataset: Some(name.clone()), ..merge(group, baseline, &subfolder)? };
        columns.push(Column { name, folder: slug, results });
        subfolders.push(subfolder);
    }
    Ok((Benchmark { name, columns }, subfolders))
}

/// The name of the results' folder, if that is directly inside `out`.
fn name_in(saved: &SavedResults, out: &Path) -> Option<String> {
    let name = saved.folder.canonicalize().ok()?.file_name()?.to_str()?.to_owned();
    saved.is_in(&out.join(&name)).then_some(name)
}

/// Results share a column if they have the same data, and no run in common.
fn group_by_data(sources: Vec<SavedResults>) -> Vec<Vec<SavedResults>> {
    let mut groups: Vec<Vec<SavedResults>> = Vec::new();
    for saved in sources {
        let is_complement = |other: &SavedResults| {
            let (ours, theirs) = (&saved.results, &other.results);
            saved.is_paired_with(other)
                && ours.data.hashes == theirs.data.hashes
                && ours
                    .runs
                    .iter()
                    .all(|run| theirs.runs.iter().all(|other| other.name != run.name))
        };
        match groups.iter_mut().find(|group| group.iter().all(is_complement)) {
            Some(group) => group.push(saved),
            None => groups.push(vec![saved]),
        }
    }
    groups
}

/// Each column's data set, or else its experiment. Where those repeat, its folder.
fn column_names(groups: &[Vec<SavedResults>]) -> Vec<String> {
    let preferred = Vec::from_iter(groups.iter().map(|group| {
        let results = || group.iter().map(|saved| &saved.results);
        let named = results().find_map(|results| results.dataset.as_deref());
        named.unwrap_or(&group[0].results.experiment)
    }));
    let mut taken = UniqueNames::default();
    let name = |(name, group): (&&str, &Vec<SavedResults>)| {
        let repeats = preferred.iter().filter(|other| *other == name).count() > 1;
        let folder = group[0].folder.file_name().filter(|_| repeats);
        taken.reserve(folder.and_then(|folder| folder.to_str()).unwrap_or(name))
    };
    preferred.iter().zip(groups).map(name).collect()
}
