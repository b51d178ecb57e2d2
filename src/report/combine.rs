//! Merges the saved results of experiments, and recomputes the comparisons between their runs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::results::{AuditStatus, Results, compare_runs};
use crate::error::{hint, require};
use crate::eval::{self, Analysis, RunComparisons};

/// Merges the results in `folders`. Paths in the merged results are valid from `out`.
pub fn combine(folders: &[PathBuf], baseline: Option<&str>, out: &Path) -> Result<Results> {
    let mut experiments =
        folders.iter().map(|folder| Results::read(folder)).collect::<Result<Vec<_>>>()?;
    let mut labels: Vec<String> =
        experiments.iter().map(|results| results.experiment.clone()).collect();
    if (1..labels.len()).any(|index| labels[..index].contains(&labels[index])) {
        labels = folders.iter().map(|folder| folder.display().to_string()).collect();
    }
    let test_set =
        |results: &Results| results.runs.iter().find(|run| run.rank.is_some())?.test_set.clone();
    for (results, folder) in experiments.iter().zip(folders).skip(1) {
        require!(
            test_set(results).is_some() && test_set(results) == test_set(&experiments[0]),
            "{} and {} have no ranked runs on the same test rows, so they cannot be paired",
            folders[0].display(),
            folder.display()
        );
    }
    for ((results, folder), label) in experiments.iter_mut().zip(folders).zip(&labels) {
        let absolute = folder.canonicalize()?;
        let is_elsewhere = out.canonicalize().ok().as_ref() != Some(&absolute);
        require!(
            is_elsewhere || folders.len() == 1,
            "--out would replace the results in {}",
            folder.display()
        );
        for run in &mut results.runs {
            let paths = run.predictions.iter_mut().chain(&mut run.models).chain(&mut run.analysis);
            paths
                .filter(|_| is_elsewhere)
                .for_each(|path| *path = absolute.join(&path).display().to_string());
        }
        let sampled = results.samples.iter_mut().flat_map(|sample| &mut sample.runs);
        for run in results.runs.iter_mut().chain(sampled).filter(|_| folders.len() > 1) {
            run.name = format!("{label}: {}", run.name);
        }
    }

    let mut experiments = experiments.into_iter();
    let mut combined = experiments.next().context("there are no results")?;
    if folders.len() == 1 && baseline.is_none() {
        combined.rank();
        return Ok(combined);
    }
    if folders.len() > 1 {
        combined.experiment = labels.join(" and ");
        combined.baseline = combined.baseline.map(|name| format!("{}: {name}", labels[0]));
    }
    for other in experiments {
        if other.data.hashes != combined.data.hashes {
            combined
                .data
                .warn("the experiments share their test rows, but not all their other data".into());
        }
        other.data.warnings.into_iter().for_each(|warning| combined.data.warn(warning));
        combined.data.files.extend(other.data.files);
        combined.data.simulated |= other.data.simulated;
        combined.provenance.command += &format!("\n{}", other.provenance.command);
        combined.runs.extend(other.runs);
        combined.samples.extend(other.samples);
    }
    if let Some(baseline) = baseline {
        let passed = combined.runs.iter().filter(|run| run.audit == AuditStatus::Passed);
        let names: Vec<&str> = passed.map(|run| run.name.as_str()).collect();
        require!(
            names.contains(&baseline),
            "--baseline: no run named `{baseline}` passed the audit; {}",
            hint(baseline, &names)
        );
        combined.baseline = Some(baseline.to_owned());
    }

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
