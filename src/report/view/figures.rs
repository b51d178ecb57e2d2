//! Which charts there are, and what is in them.

use anyhow::Result;
use serde_json::Value;

use super::heading;
use crate::eval::Metric;
use crate::eval::diagnostics::{Bin, Diagnostics};
use crate::report::charts::{self, Bar, Chart, Look, Scale, Series, Studio};
use crate::report::published;
use crate::report::results::{AuditStatus, RunResult, RunStatus, TrialResult};

/// The four panels of the CleverBirds paper's main figure.
const PANELS: [(Metric, &str); 4] = [
    (Metric::McAccuracy, "Multiple choice: accuracy"),
    (Metric::McIncorrectAccuracy, "Multiple choice: accuracy on wrong answers"),
    (Metric::MacroAccuracy, "Right or wrong: macro accuracy"),
    (Metric::ErrorAp, "Right or wrong: average precision for errors"),
];
/// A point of a curve that has fewer rows is mostly noise.
const FEWEST_ROWS: f64 = 19.5;

pub fn panels(
    studio: &mut Studio,
    runs: &[&RunResult],
    with_published: bool,
) -> Result<Vec<Chart>> {
    let panel = |(metric, title): (Metric, &str)| {
        let bar = |run: &&RunResult| {
            let score = run.test_score(metric)?;
            Some(Bar {
                name: run.name.clone(),
                value: score.mean,
                interval: score.ci95,
                is_reference: run.audit == AuditStatus::NotApplicable,
                published: published::score(run, metric).filter(|_| with_published),
            })
        };
        let mut bars: Vec<Bar> = runs.iter().filter_map(bar).collect();
        bars.sort_by(|a, b| b.value.total_cmp(&a.value));
        (!bars.is_empty()).then(|| studio.bars(metric.name(), title, &bars))
    };
    PANELS.into_iter().filter_map(panel).collect()
}

/// Calibration, precision and recall, and learning curves.
pub fn diagnostics(studio: &mut Studio, runs: &[&(&RunResult, Diagnostics)]) -> Result<Vec<Chart>> {
    let Some((_, first)) = runs.first() else { return Ok(Vec::new()) };
    let lines = |guide: Series, points: &dyn Fn(&Diagnostics) -> Vec<(f64, f64)>| {
        let line = |(index, (run, profile)): (usize, &&(&RunResult, Diagnostics))| Series {
            name: run.name.clone(),
            look: Look::Line(index),
            points: points(profile),
        };
        runs.iter().enumerate().map(line).chain([guide]).collect::<Vec<_>>()
    };
    let means = |bins: &[Bin], point: fn(f64, f64, f64) -> (f64, f64)| -> Vec<(f64, f64)> {
        let full = (0..).zip(bins).filter(|(_, bin)| bin.rows > FEWEST_ROWS);
        full.map(|(at, bin)| point(f64::from(at), bin.predicted / bin.rows, bin.right / bin.rows))
            .collect()
    };
    let guide = |name: &str, look, points| Series { name: name.into(), look, points };
    let unit = |title| Scale::new(title, Some(0.0..1.0));

    let diagonal = guide("perfect", Look::FaintLine, vec![(0.0, 0.0), (1.0, 1.0)]);
    let calibration =
        lines(diagonal, &|own| means(&own.calibration, |_, predicted, right| (predicted, right)));
    let total = |part: fn(&Bin) -> f64| first.calibration.iter().map(part).sum::<f64>();
    let wrong = 1.0 - total(|bin| bin.right) / total(|bin| bin.rows);
    let chance = guide("chance", Look::FaintLine, vec![(0.0, wrong), (1.0, wrong)]);
    let precision = lines(chance, &|Diagnostics { precision, .. }| {
        (1..)
            .zip(precision)
            .map(|(step, &value)| (f64::from(step) / precision.len() as f64, value))
            .collect()
    });
    let observed =
        guide("observed", Look::Truth, means(&first.learning, |at, _, right| (at, right)));
    let learning = lines(observed, &|own| means(&own.learning, |at, predicted, _| (at, predicted)));
    let axes = [
        Scale { label: &whole, ..Scale::new("earlier sightings of the concept", None) },
        Scale::new("share right", None),
    ];
    Ok(vec![
        studio.plot(
            "calibration",
            "Calibration",
            [unit("predicted chance of a right answer"), unit("share right")],
            &calibration,
        )?,
        studio.plot(
            "precision-recall",
            "Finding wrong answers",
            [unit("recall"), unit("precision")],
            &precision,
        )?,
        studio.plot("learning", "Learning curve, observed and predicted", axes, &learning)?,
    ])
}

fn whole(value: f64) -> String {
    if (value - value.round()).abs() < 1e-6 { charts::number(value.round()) } else { String::new() }
}

pub fn training(studio: &mut Studio, runs: &[RunResult]) -> Result<Vec<Chart>> {
    let chart = |run: &RunResult| {
        let curve = run.curve.as_ref()?;
        let line = |index, name: &str, values: &[f64]| Series {
            name: name.into(),
            look: Look::Line(index),
            points: (1..).map(f64::from).zip(values.iter().copied()).collect(),
        };
        let lines =
            [line(0, "validation", &curve.val_loss), line(1, "training", &curve.train_loss)];
        let unit = if curve.train_loss.is_empty() { "trees" } else { "epochs" };
        let axes = [Scale { label: &whole, ..Scale::new(unit, None) }, Scale::new("loss", None)];
        Some(studio.plot(&format!("training-{}", run.name), &run.name, axes, &lines))
    };
    runs.iter().filter_map(chart).collect()
}

/// The validation score against each parameter.
pub fn sweep(studio: &mut Studio, run: &RunResult) -> Result<Vec<Chart>> {
    let trials: Vec<&TrialResult> = run.trials.iter().filter(|trial| trial.val.is_some()).collect();
    let chart = |key: &String| {
        let mut values: Vec<&Value> = Vec::new();
        for value in trials.iter().filter_map(|trial| trial.params.get(key)) {
            values.extend(Some(value).filter(|value| !values.contains(value)));
        }
        let numbers: Option<Vec<f64>> = values.iter().map(|value| value.as_f64()).collect();
        let is_wide = |numbers: &Vec<f64>| {
            let least = numbers.iter().copied().fold(f64::MAX, f64::min);
            least > 0.0 && numbers.iter().any(|&number| number > 15.0 * least)
        };
        let is_log = numbers.as_ref().is_some_and(is_wide);
        let place = |value: &Value| match numbers {
            Some(_) => value.as_f64().map(|number| if is_log { number.log10() } else { number }),
            None => values.iter().position(|&known| known == value).map(|index| index as f64),
        };
        let label = |at: f64| match numbers {
            Some(_) if is_log => {
                charts::number(format!("{:.1e}", 10_f64.powf(at)).parse().unwrap_or(at))
            }
            Some(_) => charts::number(at),
            None if whole(at).is_empty() || at < -0.1 => String::new(),
            None => values
                .get(at.round() as usize)
                .map(|value| value.to_string().replace('"', ""))
                .unwrap_or_default(),
        };
        let dots = |name: &str, look, is_own: &dyn Fn(&TrialResult) -> bool| {
            let point = |trial: &&TrialResult| place(trial.params.get(key)?).zip(trial.val);
            Series {
                name: name.into(),
                look,
                points: trials.iter().filter(|trial| is_own(trial)).filter_map(point).collect(),
            }
        };
        let series = [
            dots("pruned", Look::FaintDots, &|trial| trial.status == RunStatus::Pruned),
            dots("finished", Look::Dots(0), &|trial| {
                trial.status == RunStatus::Ok && trial.params != run.selected
            }),
            dots("chosen", Look::Dots(1), &|trial| trial.params == run.selected),
        ];
        let range = numbers.is_none().then(|| -0.5..values.len() as f64 - 0.5);
        let score = format!("validation {}", run.sweep_metric.map_or("score", heading));
        let axes = [Scale { title: key, range, label: &label }, Scale::new(&score, None)];
        studio.plot(
            &format!("sweep-{}-{key}", run.name),
            &format!("{}: {key}", run.name),
            axes,
            &series,
        )
    };
    run.selected.keys().map(chart).collect()
}
