//! The HTML report's detail tables: published values, differences, slices, confusions and trials.

use serde::Serialize;
use serde_json::Value;

use super::format::with_separators;
use crate::eval::diagnostics::{Diagnostics, Slice};
use crate::eval::{Metric, PairedComparison, SLICE_METRICS};
use crate::report::published;
use crate::report::results::{RunResult, TrialResult};

/// A table of text, rendered by `reports/grid.html`.
#[derive(Default, Serialize)]
pub struct DetailTable {
    /// The slice and the metric by which the page's menus select this table; empty if they do not.
    pub name: String,
    pub metric: &'static str,
    headings: Vec<DetailCell>,
    rows: Vec<Vec<DetailCell>>,
}

#[derive(Default, Serialize)]
struct DetailCell {
    text: String,
    /// Shown below `text`, in smaller type.
    detail: String,
    strong: bool,
}

impl<T: Into<String>> From<T> for DetailCell {
    fn from(text: T) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

fn decimal(value: Option<f64>, digits: usize) -> String {
    value.map_or("–".into(), |value| format!("{value:.digits$}"))
}

pub fn published_comparison(runs: &[&RunResult]) -> DetailTable {
    let row = |run: &&RunResult| {
        let cell = |metric| DetailCell {
            detail: published::score(run, metric)
                .map(|score| format!("paper {score}"))
                .unwrap_or_default(),
            ..decimal(run.test_score(metric).map(|score| score.mean), 3).into()
        };
        let cells = published::METRICS.map(cell);
        let is_in_paper = cells.iter().any(|cell| !cell.detail.is_empty());
        is_in_paper.then(|| std::iter::once(run.name.as_str().into()).chain(cells).collect())
    };
    DetailTable {
        headings: ["Run"]
            .into_iter()
            .chain(published::METRICS.map(Metric::heading))
            .map(DetailCell::from)
            .collect(),
        rows: runs.iter().filter_map(row).collect(),
        ..DetailTable::default()
    }
}

pub fn differences(runs: &[&RunResult], metric: Metric) -> Option<DetailTable> {
    let mut runs: Vec<_> = runs
        .iter()
        .filter_map(|run| Some((run, run.comparisons.versus_best.get(&metric)?)))
        .collect();
    runs.sort_by(|a, b| {
        metric
            .objective(b.1.estimate.difference)
            .total_cmp(&metric.objective(a.1.estimate.difference))
    });
    let (first, best) = runs.first()?;
    let references = [
        Some((*best, "the best")),
        first.comparisons.versus_baseline.get(&metric).zip(Some("the baseline")),
    ];
    let mut headings = vec!["Run".into()];
    for (comparison, role) in references.into_iter().flatten() {
        headings.extend([
            DetailCell {
                detail: comparison.against.clone(),
                ..format!("Compared with {role}").into()
            },
            "Difference".into(),
        ]);
    }
    let cells =
        |run: &RunResult, PairedComparison { against, estimate }: &PairedComparison<String>| {
            if *against == run.name {
                return ["reference".into(), "–".into()];
            }
            let verdict =
                match (estimate.is_significant, metric.objective(estimate.difference) > 0.0) {
                    (false, _) => "not significantly different",
                    (true, true) => "better",
                    (true, false) => "worse",
                };
            let detail = format!("{:+.4} to {:+.4}", estimate.ci95[0], estimate.ci95[1]);
            [verdict.into(), DetailCell { detail, ..format!("{:+.4}", estimate.difference).into() }]
        };
    let row = |&(run, best): &(&&RunResult, _)| {
        let name = [run.name.as_str().into()];
        let comparisons =
            [Some(best), run.comparisons.versus_baseline.get(&metric)].into_iter().flatten();
        name.into_iter().chain(comparisons.flat_map(|comparison| cells(run, comparison))).collect()
    };
    Some(DetailTable {
        metric: metric.heading(),
        headings,
        rows: runs.iter().map(row).collect(),
        ..DetailTable::default()
    })
}

pub fn slices(diagnosed_runs: &[(&RunResult, Diagnostics)]) -> Vec<DetailTable> {
    let Some((_, first)) = diagnosed_runs.first() else { return Vec::new() };
    let table = |(slice, metric): (&Slice, Metric)| {
        // Runs with other training data may have different groups.
        let scores = |diagnostics: &Diagnostics| -> Option<Vec<Option<f64>>> {
            let run_slice = diagnostics.slices.iter().find(|other| other.name == slice.name)?;
            let has_same_groups = run_slice
                .groups
                .iter()
                .map(|group| (&group.name, group.rows))
                .eq(slice.groups.iter().map(|group| (&group.name, group.rows)));
            let scores: Vec<_> =
                run_slice.groups.iter().map(|group| group.metrics.get(&metric).copied()).collect();
            (has_same_groups && scores.iter().any(Option::is_some)).then_some(scores)
        };
        let scored_runs: Vec<_> = diagnosed_runs
            .iter()
            .filter_map(|(run, diagnostics)| Some((run, scores(diagnostics)?)))
            .collect();
        let objective = |(run, scores): &(&&RunResult, Vec<Option<f64>>), index: usize| {
            run.rank.and(scores[index]).map(|score| metric.objective(score))
        };
        let row = |scored_run: &(&&RunResult, Vec<Option<f64>>)| {
            let cell = |index| DetailCell {
                strong: objective(scored_run, index).is_some()
                    && scored_runs
                        .iter()
                        .all(|other| objective(other, index) <= objective(scored_run, index)),
                ..decimal(scored_run.1[index], 3).into()
            };
            std::iter::once(scored_run.0.name.as_str().into())
                .chain((0..scored_run.1.len()).map(cell))
                .collect()
        };
        let groups = slice.groups.iter().map(|group| DetailCell {
            detail: format!(
                "{} rows\n{:.0}% correct",
                with_separators(group.rows),
                100.0 * group.correct_rate
            ),
            ..group.name.as_str().into()
        });
        (!scored_runs.is_empty()).then(|| DetailTable {
            name: slice.name.clone(),
            metric: metric.heading(),
            headings: std::iter::once("Run".into()).chain(groups).collect(),
            rows: scored_runs.iter().map(row).collect(),
        })
    };
    first
        .slices
        .iter()
        .flat_map(|slice| SLICE_METRICS.map(|metric| (slice, metric)))
        .filter_map(table)
        .collect()
}

pub fn confusions(diagnosed_runs: &[(&RunResult, Diagnostics)]) -> Option<DetailTable> {
    let pairs = Some(&diagnosed_runs.first()?.1.confusions).filter(|pairs| !pairs.is_empty())?;
    let has_expected_counts = |(run, diagnostics): &&(&RunResult, Diagnostics)| {
        run.rank.is_some()
            && diagnostics.confusions.len() == pairs.len()
            && diagnostics.confusions[0].expected.is_some()
    };
    let top_runs: Vec<_> = diagnosed_runs.iter().filter(has_expected_counts).take(3).collect();
    let run_headings = top_runs
        .iter()
        .map(|(run, _)| DetailCell { detail: run.name.clone(), .."Expected picks".into() });
    let row = |index: usize| {
        let pair = &pairs[index];
        let observed = [
            format!("{} → {}", pair.concept, pair.picked),
            with_separators(pair.shown),
            with_separators(pair.times),
        ];
        let expected = top_runs
            .iter()
            .map(|(_, diagnostics)| decimal(diagnostics.confusions[index].expected, 1));
        observed.into_iter().chain(expected).map(DetailCell::from).collect()
    };
    Some(DetailTable {
        headings: ["Correct → picked option", "Times shown", "Times picked"]
            .map(DetailCell::from)
            .into_iter()
            .chain(run_headings)
            .collect(),
        rows: (0..pairs.len()).map(row).collect(),
        ..DetailTable::default()
    })
}

pub fn trials(run: &RunResult) -> DetailTable {
    let has_epochs = run.trials.iter().any(|trial| trial.epochs.is_some());
    let score = format!("Validation {}", run.sweep_metric.map_or("score", Metric::heading));
    let keys = run.selected.keys().map(String::as_str);
    let headings = ["Trial"]
        .into_iter()
        .chain(keys)
        .chain([&*score])
        .chain(has_epochs.then_some("Epochs"))
        .chain(["Status"]);
    let row = |(number, trial): (usize, &TrialResult)| {
        let is_selected = trial.params == run.selected;
        let values = run
            .selected
            .keys()
            .map(|key| trial.params.get(key).map(Value::to_string).unwrap_or_default());
        let epochs = has_epochs.then(|| decimal(trial.epochs.map(|epochs| epochs as f64), 0));
        let status = if is_selected { "selected" } else { trial.status.name() };
        let texts = [number.to_string()]
            .into_iter()
            .chain(values)
            .chain([decimal(trial.val, 4)])
            .chain(epochs)
            .chain([status.into()]);
        texts.map(|text| DetailCell { strong: is_selected, ..text.into() }).collect()
    };
    DetailTable {
        headings: headings.map(DetailCell::from).collect(),
        rows: (1..).zip(&run.trials).map(row).collect(),
        ..DetailTable::default()
    }
}
