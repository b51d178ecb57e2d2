//! The data and labels of each chart.

use anyhow::Result;
use serde_json::Value;

use crate::eval::diagnostics::{Diagnostics, OutcomeBin};
use crate::eval::{Direction, Metric};
use crate::report::charts::{self, Chart, ChartAxis, ChartBar, ChartRenderer, Series, SeriesStyle};
use crate::report::results::{AuditStatus, Results, RunResult, RunStatus, TrialResult};
use crate::report::{metrics, published};

/// Each bar chart's metric and title, as in the CleverBirds paper's main figure.
const PAPER_CHARTS: [(Metric, &str); 4] = [
    (Metric::McAccuracy, "Multiple choice: accuracy"),
    (Metric::McIncorrectAccuracy, "Multiple choice: accuracy on errors"),
    (Metric::MacroAccuracy, "Correctness: macro accuracy"),
    (Metric::ErrorAp, "Correctness: average precision for errors"),
];
/// Points with fewer than 20 rows are too noisy to plot. The half allows for rounding errors.
const MIN_ROWS_PER_POINT: f64 = 19.5;

/// The paper's charts for CleverBirds and its simulation, and otherwise those of the table's columns.
pub fn score_charts(
    renderer: &mut ChartRenderer,
    runs: &[&RunResult],
    results: &Results,
) -> Result<Vec<Chart>> {
    let bar_chart = |(metric, title): (Metric, String)| {
        let bar = |run: &&RunResult| {
            let score = run.test_score(metric)?;
            Some(ChartBar {
                name: run.name.clone(),
                value: score.mean,
                interval: score.ci95,
                is_reference: run.audit == AuditStatus::NotApplicable,
                published: published::score(run, metric).filter(|_| results.data.cleverbirds),
            })
        };
        let mut bars: Vec<ChartBar> = runs.iter().filter_map(bar).collect();
        bars.sort_by(|a, b| metric.objective(b.value).total_cmp(&metric.objective(a.value)));
        (!bars.is_empty()).then(|| renderer.bar_chart(metric.name(), &title, &bars))
    };
    if results.is_about_birds() {
        let charts = PAPER_CHARTS.into_iter().map(|(metric, title)| (metric, title.into()));
        return charts.filter_map(bar_chart).collect();
    }
    let with_title = |metric: Metric| match metric.descriptor().direction {
        Direction::HigherIsBetter => (metric, metric.heading().into()),
        Direction::LowerIsBetter => (metric, format!("{} (lower is better)", metric.heading())),
    };
    metrics::for_tables(results).into_iter().map(with_title).filter_map(bar_chart).collect()
}

/// Calibration, precision and recall, and learning curves.
pub fn diagnostic_charts(
    renderer: &mut ChartRenderer,
    runs: &[&(&RunResult, Diagnostics)],
) -> Result<Vec<Chart>> {
    let Some((_, first)) = runs.first() else { return Ok(Vec::new()) };
    let lines = |reference: Series, points: &dyn Fn(&Diagnostics) -> Vec<(f64, f64)>| {
        let line = |(index, (run, diagnostics)): (usize, &&(&RunResult, Diagnostics))| Series {
            name: run.name.clone(),
            style: SeriesStyle::Line(index),
            points: points(diagnostics),
        };
        runs.iter().enumerate().map(line).chain([reference]).collect::<Vec<_>>()
    };
    let means = |bins: &[OutcomeBin], point: fn(f64, f64, f64) -> (f64, f64)| -> Vec<(f64, f64)> {
        let populated = (0..).zip(bins).filter(|(_, bin)| bin.rows > MIN_ROWS_PER_POINT);
        populated
            .map(|(x, bin)| point(f64::from(x), bin.predicted / bin.rows, bin.correct / bin.rows))
            .collect()
    };
    let reference = |name: &str, style, points| Series { name: name.into(), style, points };
    let unit_axis = |title| ChartAxis::new(title, Some(0.0..1.0));

    let diagonal = reference("perfect", SeriesStyle::ReferenceLine, vec![(0.0, 0.0), (1.0, 1.0)]);
    let calibration = lines(diagonal, &|run| {
        means(&run.calibration, |_, predicted, observed| (predicted, observed))
    });
    let total = |field: fn(&OutcomeBin) -> f64| first.calibration.iter().map(field).sum::<f64>();
    let error_rate = 1.0 - total(|bin| bin.correct) / total(|bin| bin.rows);
    let chance =
        reference("chance", SeriesStyle::ReferenceLine, vec![(0.0, error_rate), (1.0, error_rate)]);
    let precision = lines(chance, &|Diagnostics { precision, .. }| {
        (1..)
            .zip(precision)
            .map(|(step, &value)| (f64::from(step) / precision.len() as f64, value))
            .collect()
    });
    let observed = reference(
        "observed",
        SeriesStyle::Observed,
        means(&first.learning, |x, _, observed| (x, observed)),
    );
    let learning = lines(observed, &|run| means(&run.learning, |x, predicted, _| (x, predicted)));
    let axes = [
        ChartAxis {
            label: &integer_label,
            ..ChartAxis::new("earlier attempts at the concept", None)
        },
        ChartAxis::new("fraction correct", None),
    ];
    Ok(vec![
        renderer.xy_chart(
            "calibration",
            "Calibration",
            [unit_axis("predicted probability of a correct answer"), unit_axis("fraction correct")],
            &calibration,
        )?,
        renderer.xy_chart(
            "precision-recall",
            "Precision and recall for errors",
            [unit_axis("recall"), unit_axis("precision")],
            &precision,
        )?,
        renderer.xy_chart("learning", "Learning curve, observed and predicted", axes, &learning)?,
    ])
}

/// An axis label, left empty unless the value is an integer.
fn integer_label(value: f64) -> String {
    if (value - value.round()).abs() < 1e-6 {
        charts::format_number(value.round())
    } else {
        String::new()
    }
}

/// Each run's training and validation loss.
pub fn training(renderer: &mut ChartRenderer, runs: &[RunResult]) -> Result<Vec<Chart>> {
    let chart = |run: &RunResult| {
        let curve = run.curve.as_ref()?;
        let line = |index, name: &str, values: &[f64]| Series {
            name: name.into(),
            style: SeriesStyle::Line(index),
            points: (1..).map(f64::from).zip(values.iter().copied()).collect(),
        };
        let losses = [("validation", &curve.val_loss), ("training", &curve.train_loss)];
        let all = losses.into_iter().chain(curve.terms()).enumerate();
        let lines = Vec::from_iter(all.map(|(index, (name, values))| line(index, name, values)));
        let unit = if curve.train_loss.is_empty() { "trees" } else { "epochs" };
        let axes = [
            ChartAxis { label: &integer_label, ..ChartAxis::new(unit, None) },
            ChartAxis::new("loss", None),
        ];
        Some(renderer.xy_chart(&format!("training-{}", run.name), &run.name, axes, &lines))
    };
    runs.iter().filter_map(chart).collect()
}

/// The validation score against each parameter.
pub fn sweep(renderer: &mut ChartRenderer, run: &RunResult) -> Result<Vec<Chart>> {
    let trials: Vec<&TrialResult> = run.trials.iter().filter(|trial| trial.val.is_some()).collect();
    let chart = |key: &String| {
        let mut values: Vec<&Value> = Vec::new();
        for value in trials.iter().filter_map(|trial| trial.params.get(key)) {
            values.extend(Some(value).filter(|value| !values.contains(value)));
        }
        let numbers: Option<Vec<f64>> = values.iter().map(|value| value.as_f64()).collect();
        let needs_log_scale = |numbers: &Vec<f64>| {
            let min = numbers.iter().copied().fold(f64::MAX, f64::min);
            min > 0.0 && numbers.iter().any(|&number| number > 15.0 * min)
        };
        let is_log = numbers.as_ref().is_some_and(needs_log_scale);
        let position = |value: &Value| match numbers {
            Some(_) => value.as_f64().map(|number| if is_log { number.log10() } else { number }),
            None => values.iter().position(|&known| known == value).map(|index| index as f64),
        };
        let label = |x: f64| match numbers {
            Some(_) if is_log => {
                charts::format_number(format!("{:.1e}", 10_f64.powf(x)).parse().unwrap_or(x))
            }
            Some(_) => charts::format_number(x),
            None if integer_label(x).is_empty() || x < -0.1 => String::new(),
            None => values
                .get(x.round() as usize)
                .map(|value| value.to_string().replace('"', ""))
                .unwrap_or_default(),
        };
        let scatter = |name: &str, style, includes: &dyn Fn(&TrialResult) -> bool| {
            let point = |trial: &&TrialResult| position(trial.params.get(key)?).zip(trial.val);
            Series {
                name: name.into(),
                style,
                points: trials.iter().filter(|trial| includes(trial)).filter_map(point).collect(),
            }
        };
        let series = [
            scatter("pruned", SeriesStyle::MutedPoints, &|trial| trial.status == RunStatus::Pruned),
            scatter("finished", SeriesStyle::Points(0), &|trial| {
                trial.status == RunStatus::Ok && trial.params != run.selected
            }),
            scatter("selected", SeriesStyle::Points(1), &|trial| trial.params == run.selected),
        ];
        let range = numbers.is_none().then(|| -0.5..values.len() as f64 - 0.5);
        let score = format!("validation {}", run.sweep_metric.map_or("score", Metric::heading));
        let axes = [ChartAxis { title: key, range, label: &label }, ChartAxis::new(&score, None)];
        renderer.xy_chart(
            &format!("sweep-{}-{key}", run.name),
            &format!("{}: {key}", run.name),
            axes,
            &series,
        )
    };
    run.selected.keys().map(chart).collect()
}
