//! What the page shows beyond the scores, and of which runs.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::grids::{Grid, beside_published, confusions, differences, slices, trials};
use super::scores::COLUMNS;
use super::{assignments, figures};
use crate::eval::Analysis;
use crate::eval::diagnostics::Diagnostics;
use crate::report::charts::{COLOURS, Chart, Studio};
use crate::report::results::{AuditStatus, Results, RunResult};

#[derive(Serialize)]
pub struct Sweep {
    name: String,
    trials: Grid,
    charts: Vec<Chart>,
}

#[derive(Serialize)]
pub struct Details {
    panels: Vec<Chart>,
    published: Option<Grid>,
    differences: Vec<Grid>,
    slices: Vec<Grid>,
    slice_names: Vec<String>,
    slice_metrics: Vec<&'static str>,
    diagnostics: Vec<Chart>,
    confusions: Option<Grid>,
    training: Vec<Chart>,
    sweeps: Vec<Sweep>,
    /// Lists, since a template goes through a map in no fixed order.
    files: Vec<(String, String)>,
    splits: Vec<(String, String)>,
    shared_settings: String,
    /// Each run's name, and the settings that not all runs have.
    own_settings: Vec<[String; 2]>,
    /// All the charts above.
    #[serde(skip)]
    pub charts: Vec<Chart>,
}

impl Details {
    /// `out` is the folder that the results' paths start from.
    pub fn new(results: &Results, out: &Path) -> Result<Self> {
        let leader = results.runs.iter().find(|run| run.rank == Some(1));
        let is_comparable = |run: &&RunResult| {
            run.test.is_some()
                && run.audit != AuditStatus::Leaks
                && leader.is_none_or(|leader| leader.test_set == run.test_set)
        };
        let mut runs: Vec<&RunResult> = results.runs.iter().filter(is_comparable).collect();
        runs.sort_by_key(|run| run.rank.unwrap_or(usize::MAX));
        let mut profiles = Vec::new();
        for (run, folder) in runs.iter().filter_map(|run| Some((*run, run.analysis.as_ref()?))) {
            let profile = Analysis::open(&out.join(folder))?.profile;
            profiles.extend((!profile.calibration.is_empty()).then_some((run, profile)));
        }
        // The best run of each kind, as many as there are colours.
        let mut leaders: Vec<&(&RunResult, Diagnostics)> = Vec::new();
        for entry in profiles.iter().filter(|(run, _)| run.rank.is_some()) {
            let is_new = leaders.iter().all(|(run, _)| run.kind != entry.0.kind);
            leaders.extend(
                (leaders.len() < COLOURS && (is_new || profiles.len() <= COLOURS)).then_some(entry),
            );
        }

        let studio = &mut Studio {
            footnote: results.data.simulated.then_some("simulated data"),
            charts: Vec::new(),
        };
        let sweep = |run: &RunResult| {
            Ok(Sweep {
                name: run.name.clone(),
                trials: trials(run),
                charts: figures::sweep(studio, run)?,
            })
        };
        let sweeps = results
            .runs
            .iter()
            .filter(|run| !run.selected.is_empty())
            .map(sweep)
            .collect::<Result<_>>()?;
        let slices = slices(&profiles);
        let (shared_settings, own_settings) = settings(results);
        Ok(Self {
            panels: figures::panels(studio, &runs, results.data.cleverbirds)?,
            published: results.data.cleverbirds.then(|| beside_published(&runs)),
            differences: COLUMNS
                .into_iter()
                .filter_map(|metric| differences(&runs, metric))
                .collect(),
            slice_names: distinct(slices.iter().map(|grid| grid.name.clone())),
            slice_metrics: distinct(slices.iter().map(|grid| grid.metric)),
            slices,
            diagnostics: figures::diagnostics(studio, &leaders)?,
            confusions: confusions(&profiles),
            training: figures::training(studio, &results.runs)?,
            sweeps,
            files: results.data.files.clone().into_iter().collect(),
            splits: results.data.hashes.clone().into_iter().collect(),
            shared_settings,
            own_settings,
            charts: std::mem::take(&mut studio.charts),
        })
    }
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.fold(Vec::new(), |mut kept, item| {
        kept.extend(Some(item).filter(|item| !kept.contains(item)));
        kept
    })
}

fn settings(results: &Results) -> (String, Vec<[String; 2]>) {
    let runs: Vec<_> = results.runs.iter().filter(|run| !run.config.is_empty()).collect();
    let is_shared = |(key, value): &(&String, &Value)| {
        runs.iter().all(|run| run.config.get(*key) == Some(value))
    };
    let own = |run: &&RunResult| {
        [run.name.clone(), assignments(run.config.iter().filter(|setting| !is_shared(setting)))]
    };
    let shared = runs.first().map(|run| assignments(run.config.iter().filter(is_shared)));
    (shared.unwrap_or_default(), runs.iter().map(own).filter(|[_, own]| !own.is_empty()).collect())
}
