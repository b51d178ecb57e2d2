//! Merges the saved results of experiments, and recomputes the comparisons between their runs.

use std::path::Path;

use anyhow::{Context, Result};

use super::names::distinct;
use super::results::{AuditStatus, Results, compare_runs};
use super::saved::SavedResults;
use crate::error::{hint, require};
use crate::eval::{self, Analysis, RunComparisons};

/// Merges results on the same test rows. With several, each run is named after its experiment.
pub fn combine(
    mut sources: Vec<SavedResults>,
    baseline: Option<&str>,
    out: &Path,
) -> Result<Results> {
    if sources.len() > 1 {
        let mut labels = distinct(sources.iter().map(|saved| saved.results.experiment.clone()));
        if labels.len() < sources.len() {
            labels = sources.iter().map(|saved| saved.folder.display().to_string()).collect();
        }
        for (SavedResults { results, .. }, label) in sources.iter_mut().zip(labels) {
            let sampled = results.samples.iter_mut().flat_map(|sample| &mut sample.runs);
            let names = results.runs.iter_mut().chain(sampled).map(|run| &mut run.name);
            names.chain(&mut results.baseline).for_each(|name| *name = format!("{label}: {name}"));
            results.experiment = label;
        }
    }
    check_baseline(&sources, baseline)?;
    merge(sources, baseline, out)
}

/// The names of the runs that can be a baseline.
pub(super) fn audited_runs(sources: &[SavedResults]) -> Vec<&str> {
    let runs = sources.iter().flat_map(|saved| &saved.results.runs);
    distinct(runs.filter(|run| run.audit == AuditStatus::Passed).map(|run| run.name.as_str()))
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

/// Merges results whose runs have different names. Paths in the result are valid from `out`.
pub(super) fn merge(
    sources: Vec<SavedResults>,
    baseline: Option<&str>,
    out: &Path,
) -> Result<Results> {
    let is_unchanged = sources.len() == 1 && baseline.is_none();
    let name =
        distinct(sources.iter().map(|saved| saved.results.experiment.as_str())).join(" and ");
    let experiments = sources.into_iter().map(|saved| saved.relocate(out));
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
        other.data.warnings.into_iter().for_each(|warning| combined.data.warn(warning));
        combined.data.files.extend(other.data.files);
        combined.data.citations.extend(other.data.citations);
        combined.data.simulated |= other.data.simulated;
        combined.provenance.command += &format!("\n{}", other.provenance.command);
        combined.runs.extend(other.runs);
        combined.samples.extend(other.samples);
    }
    combined.baseline = baseline.map(str::to_owned).or(combined.baseline);

    let analysis_folders: Vec<_> = combined
        .runs
        .iter()
        .map(|run| out.join(run.analysis.as_deref().unwrap_or_default()))
        .collect();
    combined.runs.iter_mut().for_each(|run| run.comparisons = RunComparisons::default());
    compare_runs(&mut combined.runs, combined.baseline.as_deref(), |indices, baseline| {
        let analyses = indices.iter().map(|&index| Analysis::open(&analysis_folders[index]));
        Ok(eval::compare(&analyses.collect::<Result<Vec<_>>>()?, baseline))
    })?;
    combined.rank();
    Ok(combined)
}
