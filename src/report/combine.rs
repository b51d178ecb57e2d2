//! Puts saved experiments together, and compares their runs anew.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::results::{AuditStatus, Results, compare_runs};
use crate::error::{hint, require};
use crate::eval::{self, Analysis, RunComparisons};

/// The results in `folders` as one, with paths that hold from `out`.
pub fn combine(folders: &[PathBuf], baseline: Option<&str>, out: &Path) -> Result<Results> {
    let mut all = folders.iter().map(|folder| Results::read(folder)).collect::<Result<Vec<_>>>()?;
    let mut labels: Vec<String> = all.iter().map(|results| results.experiment.clone()).collect();
    if (1..labels.len()).any(|index| labels[..index].contains(&labels[index])) {
        labels = folders.iter().map(|folder| folder.display().to_string()).collect();
    }
    let test_set =
        |results: &Results| results.runs.iter().find(|run| run.rank.is_some())?.test_set.clone();
    for (results, folder) in all.iter().zip(folders).skip(1) {
        require!(
            test_set(results).is_some() && test_set(results) == test_set(&all[0]),
            "{} and {} have no ranked runs on the same test rows, so they cannot be paired",
            folders[0].display(),
            folder.display()
        );
    }
    for ((results, folder), label) in all.iter_mut().zip(folders).zip(&labels) {
        let home = folder.canonicalize()?;
        let has_moved = out.canonicalize().ok().as_ref() != Some(&home);
        require!(
            has_moved || folders.len() == 1,
            "--out would replace the results in {}",
            folder.display()
        );
        for run in &mut results.runs {
            let paths = run.predictions.iter_mut().chain(&mut run.models).chain(&mut run.analysis);
            paths
                .filter(|_| has_moved)
                .for_each(|path| *path = home.join(&path).display().to_string());
        }
        let sampled = results.samples.iter_mut().flat_map(|sample| &mut sample.runs);
        for run in results.runs.iter_mut().chain(sampled).filter(|_| folders.len() > 1) {
            run.name = format!("{label}: {}", run.name);
        }
    }

    let mut all = all.into_iter();
    let mut whole = all.next().context("there are no results")?;
    if folders.len() == 1 && baseline.is_none() {
        return Ok(whole);
    }
    if folders.len() > 1 {
        whole.experiment = labels.join(" and ");
        whole.baseline = whole.baseline.map(|name| format!("{}: {name}", labels[0]));
    }
    for other in all {
        if other.data.hashes != whole.data.hashes {
            whole
                .data
                .warn("the experiments share their test rows, but not all their other data".into());
        }
        other.data.warnings.into_iter().for_each(|warning| whole.data.warn(warning));
        whole.data.files.extend(other.data.files);
        whole.data.simulated |= other.data.simulated;
        whole.provenance.command += &format!("\n{}", other.provenance.command);
        whole.runs.extend(other.runs);
        whole.samples.extend(other.samples);
    }
    if let Some(baseline) = baseline {
        let causal = whole.runs.iter().filter(|run| run.audit == AuditStatus::Passed);
        let names: Vec<&str> = causal.map(|run| run.name.as_str()).collect();
        require!(
            names.contains(&baseline),
            "--baseline: no causal run is `{baseline}`; {}",
            hint(baseline, &names)
        );
        whole.baseline = Some(baseline.to_owned());
    }

    let places: Vec<_> = whole
        .runs
        .iter()
        .map(|run| out.join(run.analysis.as_deref().unwrap_or_default()))
        .collect();
    whole.runs.iter_mut().for_each(|run| run.comparisons = RunComparisons::default());
    compare_runs(&mut whole.runs, whole.baseline.as_deref(), |peers, baseline| {
        let analyses = peers.iter().map(|&index| Analysis::open(&places[index]));
        Ok(eval::compare(&analyses.collect::<Result<Vec<_>>>()?, baseline))
    })?;
    whole.rank();
    Ok(whole)
}
