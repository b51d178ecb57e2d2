//! The HTML report's detail tables: published values, differences, cost, confusions and trials.

use serde_json::Value;

use super::cell::{ScoreCell, p_value};
use super::format::with_separators;
use super::grid::{DetailCell, DetailTable, decimal};
use crate::eval::diagnostics::Diagnostics;
use crate::eval::{Metric, PairedComparison};
use crate::report::cost::CostKind;
use crate::report::protocol::Protocol;
use crate::report::published;
use crate::report::results::{RunResult, TrialResult};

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

pub fn differences(
    runs: &[&RunResult],
    metric: Metric,
    baseline: Option<&str>,
) -> Option<DetailTable> {
    let protocol = Protocol::shared(runs.iter().copied());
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
        Some((&*best.against, "the best")),
        first.comparisons.versus_baseline.get(&metric).and(baseline).zip(Some("the baseline")),
    ];
    let mut headings = vec!["Run".into()];
    for (name, role) in references.into_iter().flatten() {
        headings.extend([
            DetailCell { detail: name.into(), ..format!("Compared with {role}").into() },
            "Difference".into(),
            "Adjusted p".into(),
        ]);
    }
    let cells =
        |run: &RunResult, PairedComparison { against, estimate }: &PairedComparison<String>| {
            if *against == run.name {
                return ["reference".into(), "–".into(), "–".into()];
            }
            let verdict =
                match (estimate.is_significant, metric.objective(estimate.difference) > 0.0) {
                    (false, _) => "not significantly different",
                    (true, true) => "better",
                    (true, false) => "worse",
                };
            let detail = format!("{:+.4} to {:+.4}", estimate.ci95[0], estimate.ci95[1]);
            [
                verdict.into(),
                DetailCell { detail, ..format!("{:+.4}", estimate.difference).into() },
                p_value(estimate.p).into(),
            ]
        };
    let row = |&(run, best): &(&&RunResult, _)| {
        let name = [protocol.row_name(run).into()];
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

pub fn cost(runs: &[RunResult]) -> Option<DetailTable> {
    let row = |run: &RunResult| {
        let costs = CostKind::ALL.map(|kind| ScoreCell::cost(run, kind).mean);
        let cells = costs.clone().map(|text| if text.is_empty() { "–".into() } else { text });
        costs
            .iter()
            .any(|text| !text.is_empty())
            .then(|| [run.name.clone()].into_iter().chain(cells).map(Into::into).collect())
    };
    let headings =
        ["Run"].into_iter().chain(CostKind::ALL.map(CostKind::heading)).map(Into::into).collect();
    let rows = Vec::from_iter(runs.iter().filter_map(row));
    (!rows.is_empty()).then(|| DetailTable { headings, rows, ..DetailTable::default() })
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
