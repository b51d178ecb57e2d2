//! What the page shows beyond the scores: differences, slices, confusions, trials and settings.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::scores::COLUMNS;
use super::{assignments, figures, heading, thousands};
use crate::eval::profile::{Profile, SLICE_METRICS};
use crate::eval::{Analysis, Metric, Versus};
use crate::report::charts::{COLOURS, Chart, Studio};
use crate::report::published;
use crate::report::results::{Audit, Results, RunResult};

/// A plain table.
#[derive(Default, Serialize)]
pub struct Grid {
    /// What the reader chooses it by, among others of its sort.
    name: String,
    metric: &'static str,
    headings: Vec<Entry>,
    rows: Vec<Vec<Entry>>,
}

#[derive(Default, Serialize)]
struct Entry {
    text: String,
    /// In small print.
    detail: String,
    strong: bool,
}

impl<T: Into<String>> From<T> for Entry {
    fn from(text: T) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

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
                && run.audit != Audit::Leaks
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
        let mut leaders: Vec<&(&RunResult, Profile)> = Vec::new();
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

fn decimal(value: Option<f64>, digits: usize) -> String {
    value.map_or("–".into(), |value| format!("{value:.digits$}"))
}

fn beside_published(runs: &[&RunResult]) -> Grid {
    let row = |run: &&RunResult| {
        let entry = |metric| Entry {
            detail: published::score(run, metric)
                .map(|score| format!("paper {score}"))
                .unwrap_or_default(),
            ..decimal(run.test(metric).map(|own| own.mean), 3).into()
        };
        let entries = published::METRICS.map(entry);
        let is_in_paper = entries.iter().any(|entry| !entry.detail.is_empty());
        is_in_paper.then(|| std::iter::once(run.name.as_str().into()).chain(entries).collect())
    };
    Grid {
        headings: ["Run"]
            .into_iter()
            .chain(published::METRICS.map(heading))
            .map(Entry::from)
            .collect(),
        rows: runs.iter().filter_map(row).collect(),
        ..Grid::default()
    }
}

fn differences(runs: &[&RunResult], metric: Metric) -> Option<Grid> {
    let mut runs: Vec<_> =
        runs.iter().filter_map(|run| Some((run, run.standing.versus_best.get(&metric)?))).collect();
    runs.sort_by(|a, b| {
        metric.merit(b.1.gap.difference).total_cmp(&metric.merit(a.1.gap.difference))
    });
    let (first, best) = runs.first()?;
    let references = [
        Some((*best, "the best")),
        first.standing.versus_baseline.get(&metric).zip(Some("the baseline")),
    ];
    let mut headings = vec!["Run".into()];
    for (versus, role) in references.into_iter().flatten() {
        headings.extend([
            Entry { detail: versus.against.clone(), ..format!("Against {role}").into() },
            "Difference".into(),
        ]);
    }
    let entries = |run: &RunResult, Versus { against, gap }: &Versus<String>| {
        if *against == run.name {
            return ["itself".into(), "–".into()];
        }
        let verdict = match (gap.distinguishable, metric.merit(gap.difference) > 0.0) {
            (false, _) => "cannot tell",
            (true, true) => "better",
            (true, false) => "worse",
        };
        let detail = format!("{:+.4} to {:+.4}", gap.ci95[0], gap.ci95[1]);
        [verdict.into(), Entry { detail, ..format!("{:+.4}", gap.difference).into() }]
    };
    let row = |&(run, best): &(&&RunResult, _)| {
        let own = [run.name.as_str().into()];
        let gaps = [Some(best), run.standing.versus_baseline.get(&metric)].into_iter().flatten();
        own.into_iter().chain(gaps.flat_map(|versus| entries(run, versus))).collect()
    };
    Some(Grid {
        metric: heading(metric),
        headings,
        rows: runs.iter().map(row).collect(),
        ..Grid::default()
    })
}

fn slices(profiles: &[(&RunResult, Profile)]) -> Vec<Grid> {
    let Some((_, first)) = profiles.first() else { return Vec::new() };
    let grid = |(slice, metric): (&crate::eval::profile::Slice, Metric)| {
        // Runs with other training data may have been sliced otherwise.
        let scores = |profile: &Profile| -> Option<Vec<Option<f64>>> {
            let own = profile.slices.iter().find(|own| own.name == slice.name)?;
            let is_alike = own
                .groups
                .iter()
                .map(|g| (&g.name, g.rows))
                .eq(slice.groups.iter().map(|g| (&g.name, g.rows)));
            let scores: Vec<_> =
                own.groups.iter().map(|group| group.metrics.get(&metric).copied()).collect();
            (is_alike && scores.iter().any(Option::is_some)).then_some(scores)
        };
        let lines: Vec<_> =
            profiles.iter().filter_map(|(run, profile)| Some((run, scores(profile)?))).collect();
        let merit = |(run, scores): &(&&RunResult, Vec<Option<f64>>), at: usize| {
            run.rank.and(scores[at]).map(|own| metric.merit(own))
        };
        let row = |line: &(&&RunResult, Vec<Option<f64>>)| {
            let entry = |at| Entry {
                strong: merit(line, at).is_some()
                    && lines.iter().all(|other| merit(other, at) <= merit(line, at)),
                ..decimal(line.1[at], 3).into()
            };
            std::iter::once(line.0.name.as_str().into())
                .chain((0..line.1.len()).map(entry))
                .collect()
        };
        let groups = slice.groups.iter().map(|group| Entry {
            detail: format!("{} rows\n{:.0}% right", thousands(group.rows), 100.0 * group.right),
            ..group.name.as_str().into()
        });
        (!lines.is_empty()).then(|| Grid {
            name: slice.name.clone(),
            metric: heading(metric),
            headings: std::iter::once("Run".into()).chain(groups).collect(),
            rows: lines.iter().map(row).collect(),
        })
    };
    first
        .slices
        .iter()
        .flat_map(|slice| SLICE_METRICS.map(|metric| (slice, metric)))
        .filter_map(grid)
        .collect()
}

fn confusions(profiles: &[(&RunResult, Profile)]) -> Option<Grid> {
    let pairs = Some(&profiles.first()?.1.confusions).filter(|pairs| !pairs.is_empty())?;
    let expects = |(run, profile): &&(&RunResult, Profile)| {
        run.rank.is_some()
            && profile.confusions.len() == pairs.len()
            && profile.confusions[0].expected.is_some()
    };
    let experts: Vec<_> = profiles.iter().filter(expects).take(3).collect();
    let own =
        experts.iter().map(|(run, _)| Entry { detail: run.name.clone(), .."Expected by".into() });
    let row = |at: usize| {
        let pair = &pairs[at];
        let seen = [
            format!("{} → {}", pair.concept, pair.picked),
            thousands(pair.shown),
            thousands(pair.times),
        ];
        let expected =
            experts.iter().map(|(_, profile)| decimal(profile.confusions[at].expected, 1));
        seen.into_iter().chain(expected).map(Entry::from).collect()
    };
    Some(Grid {
        headings: ["Asked → picked", "Offered", "Picked"]
            .map(Entry::from)
            .into_iter()
            .chain(own)
            .collect(),
        rows: (0..pairs.len()).map(row).collect(),
        ..Grid::default()
    })
}

fn trials(run: &RunResult) -> Grid {
    let has_epochs = run.trials.iter().any(|trial| trial.epochs.is_some());
    let score = format!("Validation {}", run.sweep_metric.map_or("score", heading));
    let keys = run.selected.keys().map(String::as_str);
    let headings = ["Trial"]
        .into_iter()
        .chain(keys)
        .chain([&*score])
        .chain(has_epochs.then_some("Epochs"))
        .chain(["Outcome"]);
    let row = |(number, trial): (usize, &crate::report::TrialResult)| {
        let chosen = trial.params == run.selected;
        let values = run
            .selected
            .keys()
            .map(|key| trial.params.get(key).map(Value::to_string).unwrap_or_default());
        let epochs = has_epochs.then(|| decimal(trial.epochs.map(|epochs| epochs as f64), 0));
        let outcome = if chosen { "chosen" } else { trial.status.name() };
        let texts = [number.to_string()]
            .into_iter()
            .chain(values)
            .chain([decimal(trial.val, 4)])
            .chain(epochs)
            .chain([outcome.into()]);
        texts.map(|text| Entry { strong: chosen, ..text.into() }).collect()
    };
    Grid {
        headings: headings.map(Entry::from).collect(),
        rows: (1..).zip(&run.trials).map(row).collect(),
        ..Grid::default()
    }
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
