//! Merges the saved results of experiments, and recomputes the comparisons between their runs.

use anyhow::{Context, Result};

use super::folder::OutputFolder;
use super::names::{UniqueNames, distinct};
use super::results::{ProvenancePart, Results, compare_runs};
use super::saved::SavedResults;
use crate::error::{hint, require};
use crate::eval::{self, RunComparisons};

/// Merges results on the same test rows. With several, each run is named after its experiment.
pub fn combine(
    mut sources: Vec<SavedResults>,
    baseline: Option<&str>,
    out: &OutputFolder,
) -> Result<Results> {
    if sources.len() > 1 {
        let mut labels = distinct(sources.iter().map(|saved| saved.results.experiment.clone()));
        if labels.len() < sources.len() {
            labels = sources.iter().map(|saved| saved.folder.display().to_string()).collect();
        }
        for (SavedResults { results, .. }, label) in sources.iter_mut().zip(labels) {
            let sampled = results.samples.iter_mut().flat_map(|sample| &mut sample.runs);
            let runs = results.runs.iter_mut().chain(sampled);
            let names = runs.flat_map(|run| run.variant.of.iter_mut().chain([&mut run.name]));
            let listed = results.provenance.parts.iter_mut().flat_map(|part| &mut part.runs);
            names
                .chain(listed)
                .chain(&mut results.baseline)
                .for_each(|name| *name = format!("{label}: {name}"));
            results.experiment = label;
        }
    }
    check_baseline(&sources, baseline)?;
    merge(sources, baseline, out)
}

/// The names of the runs that can be a baseline.
pub(super) fn audited_runs(sources: &[SavedResults]) -> Vec<&str> {
    let runs = sources.iter().flat_map(|saved| &saved.results.runs);
    let names = runs
        .filter(|run| run.audit.is_ranked())
        .flat_map(|run| run.variant.of.iter().chain([&run.name]));
    distinct(names.map(String::as_str))
}

pub(super) fn check_baseline(sources: &[SavedResults], baseline: Option<&str>) -> Result<()> {
    let (Some(baseline), names) = (baseline, audited_runs(sources)) else { return Ok(()) };
    require!(
        names.contains(&baseline),
        "--baseline: no run named `{baseline}` passed the audit; {}",
        hint(baseline, &names)
    );
    Ok(())
}

/// Merges results whose runs have different names. Their files are put in `out`.
pub(super) fn merge(
    sources: Vec<SavedResults>,
    baseline: Option<&str>,
    out: &OutputFolder,
) -> Result<Results> {
    let is_unchanged = sources.len() == 1 && baseline.is_none();
    let name =
        distinct(sources.iter().map(|saved| saved.results.experiment.as_str())).join(" and ");
    let (is_alone, mut slugs) = (sources.len() == 1, UniqueNames::default());
    let experiments = sources.into_iter().map(|saved| match is_alone && saved.is_in(out.root()) {
        true => Ok(saved.keep_in(out)),
        false => saved.bring_to(out, &mut slugs),
    });
    let mut experiments = experiments.collect::<Result<Vec<_>>>()?.into_iter();
    let mut combined = experiments.next().context("there are no results")?;
    if is_unchanged {
        combined.rank();
        return Ok(combined);
    }
    combined.experiment = name;
    for other in experiments {
        if other.data.hashes != combined.data.hashes {
            combined
                .data
                .warn("the experiments share their test rows, but not all their other data".into());
        }
        absorb(&mut combined, other);
    }
    combined.baseline = baseline.map(str::to_owned).or(combined.baseline);
    compare_again(&mut combined, out)?;
    Ok(combined)
}

/// Adds the runs of other results, with what those say about their data and their origin.
pub fn absorb(results: &mut Results, mut other: Results) {
    let mut parts = take_parts(results);
    parts.extend(take_parts(&mut other));
    let commits = distinct(parts.iter().map(|part| part.commit.clone()));
    results.provenance.commit = if let [shared] = &commits[..] { shared.clone() } else { None };
    results.provenance.command = distinct(parts.iter().map(|part| &*part.command)).join("\n");
    results.provenance.duckdb = results.provenance.duckdb.take().or(other.provenance.duckdb);
    results.provenance.parts = parts;

    results.data.add_findings(&other.data.leaks, &other.data.notes, &other.data.warnings);
    results.data.files.extend(other.data.files);
    results.data.citations.extend(other.data.citations);
    results.data.simulated |= other.data.simulated;
    results.runs.extend(other.runs);
    results.samples.extend(other.samples);
}

/// The commands that the runs come from.
fn take_parts(results: &mut Results) -> Vec<ProvenancePart> {
    let names = Vec::from_iter(results.runs.iter().map(|run| run.name.clone()));
    let mut parts = std::mem::take(&mut results.provenance.parts);
    if parts.is_empty() {
        let (command, commit) =
            (results.provenance.command.clone(), results.provenance.commit.clone());
        parts.push(ProvenancePart {
            runs: names.clone(),
            command,
            commit,
            version: results.version.clone(),
        });
    }
    parts.iter_mut().for_each(|part| part.runs.retain(|run| names.contains(run)));
    parts.retain(|part| !part.runs.is_empty());
    parts
}

/// Recomputes the differences and the ranks, from the analyses in `out`.
pub fn compare_again(results: &mut Results, out: &OutputFolder) -> Result<()> {
    results.runs.iter_mut().for_each(|run| run.comparisons = RunComparisons::default());
    compare_runs(&mut results.runs, results.baseline.as_deref(), |runs, indices, baselines| {
        let open = |&index: &usize| {
            let folder = runs[index].analysis.as_deref().unwrap_or_default();
            runs[index].open_analysis(&out.locate(folder))
        };
        Ok(eval::compare(&indices.iter().map(open).collect::<Result<Vec<_>>>()?, &baselines))
    })?;
    results.rank();
    Ok(())
}
