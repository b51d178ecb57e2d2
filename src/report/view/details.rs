//! The sections of the HTML report that follow the score tables.

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::appendix::COST_NOTE;
use super::figures;
use super::format::key_value_list;
use super::grid::DetailTable;
use super::latex::Table;
use super::slices::SliceScores;
use super::summary::SIMULATED_NOTICE;
use super::tables::{confusions, cost, differences, published_comparison, trials};
use crate::eval::confused_items::ConfusedImage;
use crate::eval::trace::Trace;
use crate::json;
use crate::report::charts::{Chart, Gallery};
use crate::report::folder::OutputFolder;
use crate::report::heat_map::heat_map;
use crate::report::metrics;
use crate::report::names::{UniqueNames, ascii_slug, distinct};
use crate::report::protocol::Protocol;
use crate::report::results::{AuditStatus, Results, RunResult};
use crate::report::slices::remove_bird_words;

/// More lines than this cannot be told apart.
const MAX_CURVES: usize = 12;

#[derive(Serialize)]
pub struct SweepSection {
    name: String,
    trials: DetailTable,
    charts: Vec<Chart>,
}

#[derive(Serialize)]
struct TraceSection {
    run: String,
    /// As SVG.
    heat_maps: Vec<String>,
}

#[derive(Serialize)]
pub struct DetailSections {
    panels: Vec<Chart>,
    varied: Vec<Chart>,
    costs: Option<DetailTable>,
    cost_note: &'static str,
    /// Whether the data is CleverBirds or its simulation.
    birds: bool,
    /// What headings end with.
    protocol: String,
    traces: Option<TraceSection>,
    confused_images: Option<Vec<ConfusedImage>>,
    published: Option<DetailTable>,
    differences: Vec<DetailTable>,
    slices: Vec<DetailTable>,
    slice_names: Vec<String>,
    slice_metrics: Vec<&'static str>,
    diagnostics: Vec<Chart>,
    confusions: Option<DetailTable>,
    training: Vec<Chart>,
    sweeps: Vec<SweepSection>,
    /// Pairs rather than maps, because templates iterate over maps in arbitrary order.
    files: Vec<(String, String)>,
    splits: Vec<(String, String)>,
    shared_settings: String,
    /// Each run's name, and the settings that not all runs have.
    run_settings: Vec<[String; 2]>,
    /// For print, each with the stem of its file's name.
    #[serde(skip)]
    pub slice_tables: Vec<(String, Table)>,
}

impl DetailSections {
    /// Also writes the charts.
    pub fn new(results: &Results, out: &OutputFolder) -> Result<Self> {
        let first = results.runs.iter().find(|run| run.rank.is_some());
        let is_comparable = |run: &&RunResult| {
            run.test.is_some()
                && run.audit != AuditStatus::Leaks
                && first.is_none_or(|first| first.test_set == run.test_set)
        };
        let mut runs: Vec<&RunResult> = results.runs.iter().filter(is_comparable).collect();
        runs.sort_by_key(|run| run.rank.unwrap_or(usize::MAX));
        let mut diagnosed_runs = Vec::new();
        for (run, folder) in runs.iter().filter_map(|run| Some((*run, run.analysis.as_ref()?))) {
            let mut diagnostics = run.open_analysis(&out.locate(folder))?.diagnostics;
            if !results.is_about_birds() {
                diagnostics.slices.iter_mut().for_each(remove_bird_words);
            }
            diagnosed_runs
                .extend((!diagnostics.calibration.is_empty()).then_some((run, diagnostics)));
        }
        let ranked = diagnosed_runs.iter().filter(|(run, _)| run.rank.is_some());
        let top_runs = Vec::from_iter(ranked.take(MAX_CURVES));

        let (protocol, simulated) =
            (Protocol::shared(runs.iter().copied()), results.data.simulated);
        let footnote = |protocol: &Protocol| {
            let simulated = simulated.then(|| "simulated data".to_owned());
            Vec::from_iter(simulated.into_iter().chain(protocol.labels().iter().cloned()))
        };
        // The runs of a `vary` need not share their test rows.
        let varied_runs = results.runs.iter().filter(|run| run.variant.of.is_some());
        let varied = figures::varied(
            &mut Gallery::new(out, &footnote(&Protocol::shared(varied_runs))),
            results,
        )?;
        let gallery = &mut Gallery::new(out, &footnote(&protocol));
        let sweep = |run: &RunResult| {
            Ok(SweepSection {
                name: run.name.clone(),
                trials: trials(run),
                charts: figures::sweep(gallery, run)?,
            })
        };
        let sweeps = results
            .runs
            .iter()
            .filter(|run| !run.selected.is_empty())
            .map(sweep)
            .collect::<Result<_>>()?;
        let (by_slice, mut stems) = (SliceScores::all(&diagnosed_runs), UniqueNames::default());
        let slices = Vec::from_iter(by_slice.iter().flat_map(SliceScores::grids));
        let notes = Vec::from_iter(simulated.then(|| SIMULATED_NOTICE.to_owned()));
        let slice_tables = by_slice.iter().map(|scores| {
            let stem = stems.reserve(&ascii_slug(&format!("slice {}", scores.slice().name)));
            (stem, scores.table(results, &notes))
        });
        let (shared_settings, run_settings) = settings(results);
        Ok(Self {
            panels: figures::score_charts(gallery, &runs, results)?,
            varied,
            costs: cost(&results.runs),
            cost_note: COST_NOTE,
            protocol: protocol.append_to(""),
            traces: traces(&runs, results.data.simulated, out)?,
            confused_images: read_first(&runs, |run| &run.confused_images, out)?
                .map(|(_, images)| images),
            birds: results.is_about_birds(),
            published: results.data.cleverbirds.then(|| published_comparison(&runs)),
            differences: metrics::for_differences(results)
                .into_iter()
                .filter_map(|metric| differences(&runs, metric, results.baseline.as_deref()))
                .collect(),
            slice_names: distinct(slices.iter().map(|table| table.name.clone())),
            slice_metrics: distinct(slices.iter().map(|table| table.metric)),
            slices,
            diagnostics: figures::diagnostic_charts(gallery, &top_runs)?,
            confusions: confusions(&diagnosed_runs),
            training: figures::training(gallery, &results.runs)?,
            sweeps,
            files: results.data.files.clone().into_iter().collect(),
            splits: results.data.hashes.clone().into_iter().collect(),
            shared_settings,
            run_settings,
            slice_tables: slice_tables.collect(),
        })
    }
}

fn traces(
    runs: &[&RunResult],
    simulated: bool,
    out: &OutputFolder,
) -> Result<Option<TraceSection>> {
    let traces = read_first::<Vec<Trace>>(runs, |run| &run.traces, out)?;
    Ok(traces.map(|(run, traces)| TraceSection {
        run: run.name.clone(),
        // A report is passed around, and an id may be a name or an address.
        heat_maps: (1..)
            .zip(traces)
            .map(|(number, trace)| {
                heat_map(&Trace { learner: format!("{number}"), ..trace }, simulated)
            })
            .collect(),
    }))
}

/// The first of the runs that has a certain file, and the file's content.
fn read_first<'a, T: DeserializeOwned>(
    runs: &[&'a RunResult],
    file: fn(&RunResult) -> &Option<String>,
    out: &OutputFolder,
) -> Result<Option<(&'a RunResult, T)>> {
    let found = runs.iter().find_map(|&run| Some((run, file(run).as_ref()?)));
    found.map(|(run, file)| Ok((run, json::read(&out.locate(file))?))).transpose()
}

/// The settings that all runs share, and each run's remaining ones.
fn settings(results: &Results) -> (String, Vec<[String; 2]>) {
    let runs: Vec<_> = results.runs.iter().filter(|run| !run.config.is_empty()).collect();
    let is_shared = |(key, value): &(&String, &Value)| {
        runs.iter().all(|run| run.config.get(*key) == Some(value))
    };
    let specific = |run: &&RunResult| {
        [run.name.clone(), key_value_list(run.config.iter().filter(|setting| !is_shared(setting)))]
    };
    let shared = runs.first().map(|run| key_value_list(run.config.iter().filter(is_shared)));
    (
        shared.unwrap_or_default(),
        runs.iter().map(specific).filter(|[_, settings]| !settings.is_empty()).collect(),
    )
}
