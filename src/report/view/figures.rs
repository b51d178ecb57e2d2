//! The data and labels of each chart.

use anyhow::Result;
use serde_json::Value;

use crate::eval::diagnostics::{Diagnostics, OutcomeBin};
use crate::eval::{Direction, Metric};
use crate::report::charts::{
    Chart, ChartAxis, Gallery, ScorePoint, Series, SeriesStyle, SettingScale, Ticks, point_chart,
    xy_chart,
};
use crate::report::names::{distinct, setting_text};
use crate::report::protocol::Protocol;
use crate::report::results::{AuditStatus, Results, RunResult, RunStatus, TrialResult};
use crate::report::{metrics, published};

/// Each chart's metric and title, as in the CleverBirds paper's main figure.
const PAPER_CHARTS: [(Metric, &str); 4] = [
    (Metric::McAccuracy, "Multiple choice: accuracy"),
    (Metric::McIncorrectAccuracy, "Multiple choice: accuracy on errors"),
    (Metric::MacroAccuracy, "Correctness: macro accuracy"),
    (Metric::ErrorAp, "Correctness: average precision for errors"),
];
/// Points with fewer than 20 rows are too noisy to plot. The half allows for rounding errors.
const MIN_ROWS_PER_POINT: f64 = 19.5;

fn axis_title(metric: Metric) -> String {
    match metric.descriptor().direction {
        Direction::HigherIsBetter => metric.heading().into(),
        Direction::LowerIsBetter => format!("{} (lower is better)", metric.heading()),
    }
}

/// The paper's charts for CleverBirds and its simulation, and otherwise those of the table's columns.
pub fn score_charts(
    gallery: &mut Gallery,
    runs: &[&RunResult],
    results: &Results,
) -> Result<Vec<Chart>> {
    let protocol = Protocol::shared(runs.iter().copied());
    let chart = |(metric, title): (Metric, String)| {
        let point = |run: &&RunResult| {
            let score = run.test_score(metric)?;
            Some(ScorePoint {
                name: protocol.row_name(run),
                value: score.mean,
                interval: score.ci95,
                is_reference: run.audit == AuditStatus::NotApplicable,
                published: published::score(run, metric).filter(|_| results.data.cleverbirds),
            })
        };
        let mut points = Vec::from_iter(runs.iter().filter_map(point));
        points.sort_by(|a, b| metric.objective(b.value).total_cmp(&metric.objective(a.value)));
        (!points.is_empty())
            .then(|| gallery.add(metric.name(), &title, point_chart(&axis_title(metric), &points)))
    };
    if results.is_about_birds() && results.report.metrics.is_empty() {
        let charts = PAPER_CHARTS.into_iter().map(|(metric, title)| (metric, title.into()));
        return charts.filter_map(chart).collect();
    }
    metrics::for_tables(results)
        .into_iter()
        .map(|it| (it, axis_title(it)))
        .filter_map(chart)
        .collect()
}

/// Each metric against each key of `vary`, with a line for each run.
pub fn varied(gallery: &mut Gallery, results: &Results) -> Result<Vec<Chart>> {
    let runs = Vec::from_iter(results.runs.iter().filter(|run| run.audit != AuditStatus::Leaks));
    let mut charts = Vec::new();
    for key in distinct(runs.iter().flat_map(|run| run.variant.settings.keys())) {
        let runs = Vec::from_iter(
            runs.iter().filter_map(|run| Some((*run, run.variant.settings.get(key)?))),
        );
        let (scale, protocol) = (
            SettingScale::new(runs.iter().map(|run| run.1)),
            Protocol::shared(runs.iter().map(|run| run.0)),
        );
        // Keys that vary together with this one would leave each line a single point.
        let others = |run: &RunResult| {
            let family = || runs.iter().filter(|other| other.0.variant.of == run.variant.of);
            let is_free = |(other, value): &(&String, &Value)| {
                *other != key
                    && family()
                        .filter(|it| it.0.variant.settings.get(*other) == Some(*value))
                        .count()
                        > 1
            };
            let others = run.variant.settings.iter().filter(is_free);
            String::from_iter(
                others.map(|(key, value)| format!(", {key} = {}", setting_text(value))),
            )
        };
        let line_name = |run: &RunResult| {
            let name = run.variant.of.clone().unwrap_or_default() + &others(run);
            Protocol::shared(
                runs.iter().map(|it| it.0).filter(|it| it.variant.of == run.variant.of),
            )
            .without(&protocol)
            .append_to(&name)
        };
        let names = Vec::from_iter(runs.iter().map(|run| line_name(run.0)));
        for metric in metrics::for_tables(results) {
            let line = |(index, name): (usize, &String)| {
                let own = runs.iter().zip(&names).filter(|(_, other)| *other == name);
                let mut scores = Vec::from_iter(own.filter_map(|((run, value), _)| {
                    Some((scale.position(value), run.test_score(metric)?))
                }));
                scores.sort_by(|a, b| a.0.total_cmp(&b.0));
                Series {
                    intervals: scores
                        .iter()
                        .map(|(_, score)| score.ci95.unwrap_or([score.mean; 2]))
                        .collect(),
                    ..Series::new(
                        name,
                        SeriesStyle::Joined(index),
                        scores.iter().map(|(at, score)| (*at, score.mean)).collect(),
                    )
                }
            };
            let lines = Vec::from_iter(distinct(&names).into_iter().enumerate().map(line));
            if lines.iter().any(|line| !line.points.is_empty()) {
                let (heading, title) = (metric.heading(), axis_title(metric));
                let canvas = xy_chart(
                    [ChartAxis::new(key, scale.ticks()), ChartAxis::new(&title, Ticks::Round)],
                    &lines,
                );
                charts.push(gallery.add(
                    &format!("vary-{key}-{}", metric.name()),
                    &format!("{heading} against {key}"),
                    canvas,
                )?);
            }
        }
    }
    Ok(charts)
}

/// Calibration, precision and recall, and learning curves.
pub fn diagnostic_charts(
    gallery: &mut Gallery,
    runs: &[&(&RunResult, Diagnostics)],
) -> Result<Vec<Chart>> {
    let Some((_, first)) = runs.first() else { return Ok(Vec::new()) };
    let protocol = Protocol::shared(runs.iter().map(|run| run.0));
    let lines = |reference: Series, points: &dyn Fn(&Diagnostics) -> Vec<(f64, f64)>| {
        let line = |(index, (run, diagnostics)): (usize, &&(&RunResult, Diagnostics))| {
            Series::new(&protocol.row_name(run), SeriesStyle::Line(index), points(diagnostics))
        };
        runs.iter().enumerate().map(line).chain([reference]).collect::<Vec<_>>()
    };
    let means = |bins: &[OutcomeBin], point: fn(f64, f64, f64) -> (f64, f64)| -> Vec<(f64, f64)> {
        let populated = (0..).zip(bins).filter(|(_, bin)| bin.rows > MIN_ROWS_PER_POINT);
        populated
            .map(|(x, bin)| point(f64::from(x), bin.predicted / bin.rows, bin.correct / bin.rows))
            .collect()
    };
    let unit_axis =
        |title| ChartAxis { range: Some(0.0..1.0), ..ChartAxis::new(title, Ticks::Round) };

    let diagonal = Series::new("perfect", SeriesStyle::ReferenceLine, vec![(0.0, 0.0), (1.0, 1.0)]);
    let calibration = xy_chart(
        ["predicted probability of a correct answer", "fraction correct"].map(unit_axis),
        &lines(diagonal, &|run| {
            means(&run.calibration, |_, predicted, observed| (predicted, observed))
        }),
    );

    let total = |field: fn(&OutcomeBin) -> f64| first.calibration.iter().map(field).sum::<f64>();
    let error_rate = 1.0 - total(|bin| bin.correct) / total(|bin| bin.rows);
    let chance = Series::new(
        "chance",
        SeriesStyle::ReferenceLine,
        vec![(0.0, error_rate), (1.0, error_rate)],
    );
    let by_recall = |Diagnostics { precision, .. }: &Diagnostics| {
        (1..)
            .zip(precision)
            .map(|(step, &value)| (f64::from(step) / precision.len() as f64, value))
            .collect()
    };
    let precision = xy_chart(["recall", "precision"].map(unit_axis), &lines(chance, &by_recall));

    let observed = Series::new(
        "observed",
        SeriesStyle::Observed,
        means(&first.learning, |x, _, observed| (x, observed)),
    );
    let learning = xy_chart(
        [
            ChartAxis::new("earlier attempts at the concept", Ticks::Integers),
            ChartAxis::new("fraction correct", Ticks::Round),
        ],
        &lines(observed, &|run| means(&run.learning, |x, predicted, _| (x, predicted))),
    );
    Ok(vec![
        gallery.add("calibration", "Calibration", calibration)?,
        gallery.add("precision-recall", "Precision and recall for errors", precision)?,
        gallery.add("learning", "Learning curve, observed and predicted", learning)?,
    ])
}

/// Each run's training and validation loss.
pub fn training(gallery: &mut Gallery, runs: &[RunResult]) -> Result<Vec<Chart>> {
    let chart = |run: &RunResult| {
        let curve = run.curve.as_ref()?;
        let line = |(index, (name, values)): (usize, (&str, &Vec<f64>))| {
            Series::new(
                name,
                SeriesStyle::Line(index),
                (1..).map(f64::from).zip(values.clone()).collect(),
            )
        };
        let losses = [("validation", &curve.val_loss), ("training", &curve.train_loss)];
        let lines = Vec::from_iter(losses.into_iter().chain(curve.terms()).enumerate().map(line));
        let unit = if curve.train_loss.is_empty() { "trees" } else { "epochs" };
        let axes = [ChartAxis::new(unit, Ticks::Integers), ChartAxis::new("loss", Ticks::Round)];
        Some(gallery.add(&format!("training-{}", run.name), &run.name, xy_chart(axes, &lines)))
    };
    runs.iter().filter_map(chart).collect()
}

/// The validation score against each parameter.
pub fn sweep(gallery: &mut Gallery, run: &RunResult) -> Result<Vec<Chart>> {
    let chart = |key: &String| {
        let scored =
            run.trials.iter().filter_map(|trial| Some((trial, trial.params.get(key)?, trial.val?)));
        let trials = Vec::from_iter(scored.filter(|(_, value, _)| !value.is_null()));
        let scale = SettingScale::new(trials.iter().map(|trial| trial.1));
        let scatter = |name: &str, style, includes: &dyn Fn(&TrialResult) -> bool| {
            let included = trials.iter().filter(|trial| includes(trial.0));
            Series::new(
                name,
                style,
                included.map(|(_, value, val)| (scale.position(value), *val)).collect(),
            )
        };
        let series = [
            scatter("pruned", SeriesStyle::MutedPoints, &|trial| trial.status == RunStatus::Pruned),
            scatter("finished", SeriesStyle::Points(0), &|trial| {
                trial.status == RunStatus::Ok && trial.params != run.selected
            }),
            scatter("selected", SeriesStyle::Points(1), &|trial| trial.params == run.selected),
        ];
        let score = format!("validation {}", run.sweep_metric.map_or("score", Metric::heading));
        let axes = [ChartAxis::new(key, scale.ticks()), ChartAxis::new(&score, Ticks::Round)];
        gallery.add(
            &format!("sweep-{}-{key}", run.name),
            &format!("{}: {key}", run.name),
            xy_chart(axes, &series),
        )
    };
    run.selected.keys().map(chart).collect()
}
