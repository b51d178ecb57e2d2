//! The page's lesser tables: published values, differences, slices, confusions and trials.

use serde::Serialize;
use serde_json::Value;

use super::{heading, thousands};
use crate::eval::diagnostics::{Diagnostics, SLICE_METRICS, Slice};
use crate::eval::{Metric, PairedComparison};
use crate::report::published;
use crate::report::results::{RunResult, TrialResult};

/// A plain table.
#[derive(Default, Serialize)]
pub struct Grid {
    /// What the reader chooses it by, among others of its sort.
    pub name: String,
    pub metric: &'static str,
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

fn decimal(value: Option<f64>, digits: usize) -> String {
    value.map_or("–".into(), |value| format!("{value:.digits$}"))
}

pub fn beside_published(runs: &[&RunResult]) -> Grid {
    let row = |run: &&RunResult| {
        let entry = |metric| Entry {
            detail: published::score(run, metric)
                .map(|score| format!("paper {score}"))
                .unwrap_or_default(),
            ..decimal(run.test_score(metric).map(|own| own.mean), 3).into()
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

pub fn differences(runs: &[&RunResult], metric: Metric) -> Option<Grid> {
    let mut runs: Vec<_> = runs
        .iter()
        .filter_map(|run| Some((run, run.comparisons.versus_best.get(&metric)?)))
        .collect();
    runs.sort_by(|a, b| {
        metric.objective(b.1.gap.difference).total_cmp(&metric.objective(a.1.gap.difference))
    });
    let (first, best) = runs.first()?;
    let references = [
        Some((*best, "the best")),
        first.comparisons.versus_baseline.get(&metric).zip(Some("the baseline")),
    ];
    let mut headings = vec!["Run".into()];
    for (versus, role) in references.into_iter().flatten() {
        headings.extend([
            Entry { detail: versus.against.clone(), ..format!("Against {role}").into() },
            "Difference".into(),
        ]);
    }
    let entries = |run: &RunResult,
                   PairedComparison { against, gap }: &PairedComparison<String>| {
        if *against == run.name {
            return ["itself".into(), "–".into()];
        }
        let verdict = match (gap.distinguishable, metric.objective(gap.difference) > 0.0) {
            (false, _) => "cannot tell",
            (true, true) => "better",
            (true, false) => "worse",
        };
        let detail = format!("{:+.4} to {:+.4}", gap.ci95[0], gap.ci95[1]);
        [verdict.into(), Entry { detail, ..format!("{:+.4}", gap.difference).into() }]
    };
    let row = |&(run, best): &(&&RunResult, _)| {
        let own = [run.name.as_str().into()];
        let gaps = [Some(best), run.comparisons.versus_baseline.get(&metric)].into_iter().flatten();
        own.into_iter().chain(gaps.flat_map(|versus| entries(run, versus))).collect()
    };
    Some(Grid {
        metric: heading(metric),
        headings,
        rows: runs.iter().map(row).collect(),
        ..Grid::default()
    })
}

pub fn slices(profiles: &[(&RunResult, Diagnostics)]) -> Vec<Grid> {
    let Some((_, first)) = profiles.first() else { return Vec::new() };
    let grid = |(slice, metric): (&Slice, Metric)| {
        // Runs with other training data may have been sliced otherwise.
        let scores = |profile: &Diagnostics| -> Option<Vec<Option<f64>>> {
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
        let objective = |(run, scores): &(&&RunResult, Vec<Option<f64>>), at: usize| {
            run.rank.and(scores[at]).map(|own| metric.objective(own))
        };
        let row = |line: &(&&RunResult, Vec<Option<f64>>)| {
            let entry = |at| Entry {
                strong: objective(line, at).is_some()
                    && lines.iter().all(|other| objective(other, at) <= objective(line, at)),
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

pub fn confusions(profiles: &[(&RunResult, Diagnostics)]) -> Option<Grid> {
    let pairs = Some(&profiles.first()?.1.confusions).filter(|pairs| !pairs.is_empty())?;
    let expects = |(run, profile): &&(&RunResult, Diagnostics)| {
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

pub fn trials(run: &RunResult) -> Grid {
    let has_epochs = run.trials.iter().any(|trial| trial.epochs.is_some());
    let score = format!("Validation {}", run.sweep_metric.map_or("score", heading));
    let keys = run.selected.keys().map(String::as_str);
    let headings = ["Trial"]
        .into_iter()
        .chain(keys)
        .chain([&*score])
        .chain(has_epochs.then_some("Epochs"))
        .chain(["Outcome"]);
    let row = |(number, trial): (usize, &TrialResult)| {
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
