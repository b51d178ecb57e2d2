//! The results as every renderer shows them: chosen, ordered and formatted once.

use serde::Serialize;
use serde_json::{Map, Value};

use super::results::{Audit, Results, RunResult, Status};
use crate::eval::{Metric, Statistic};

const SIMULATED: &str = "The data is simulated. These scores say nothing about real learners.";

const COLUMNS: [Metric; 7] = [
    Metric::McAccuracy,
    Metric::McIncorrectAccuracy,
    Metric::McLogLoss,
    Metric::MacroAccuracy,
    Metric::ErrorAp,
    Metric::Auc,
    Metric::LogLoss,
];

/// The four panels of the CleverBirds paper's main figure.
const PANELS: [(Metric, &str); 4] = [
    (Metric::McAccuracy, "Multiple choice: accuracy"),
    (Metric::McIncorrectAccuracy, "Multiple choice: accuracy on wrong answers"),
    (Metric::MacroAccuracy, "Right or wrong: macro accuracy"),
    (Metric::ErrorAp, "Right or wrong: average precision for errors"),
];

fn heading(metric: Metric) -> &'static str {
    match metric {
        Metric::McAccuracy => "Choice acc.",
        Metric::McIncorrectAccuracy => "On wrong",
        Metric::MacroAccuracy => "Macro acc.",
        Metric::ErrorAp => "Error AP",
        Metric::Auc => "AUC",
        Metric::Accuracy => "Accuracy",
        Metric::Brier => "Brier",
        Metric::LogLoss => "Log loss",
        Metric::McLogLoss => "Choice loss",
        Metric::Ece => "ECE",
        Metric::Top1Accuracy => "Top-1",
        Metric::Top5Accuracy => "Top-5",
        Metric::OptionAccuracy => "Among options",
    }
}

#[derive(Serialize)]
pub struct View {
    pub title: String,
    pub version: &'static str,
    /// What to say if the data is simulated.
    pub simulated: Option<&'static str>,
    pub data: String,
    pub warnings: Vec<String>,
    pub tables: Vec<Table>,
    pub panels: Vec<Panel>,
    /// Runs that failed, were skipped or leak, and trials that failed.
    pub problems: Vec<Remark>,
    pub sweeps: Vec<Sweep>,
}

#[derive(Serialize)]
pub struct Table {
    pub caption: &'static str,
    pub headings: Vec<&'static str>,
    pub rows: Vec<Row>,
}

#[derive(Serialize)]
pub struct Row {
    pub name: String,
    pub rank: String,
    pub audit: &'static str,
    pub cells: Vec<Cell>,
}

/// Every text is empty where the metric is undefined.
#[derive(Default, Serialize)]
pub struct Cell {
    pub mean: String,
    /// The deviation over seeds and folds, if they differ.
    pub std: String,
    pub interval: String,
    /// Whether no ranked run does better.
    pub best: bool,
}

#[derive(Serialize)]
pub struct Panel {
    title: &'static str,
    bars: Vec<Bar>,
}

/// Lengths are percentages of the axis.
#[derive(Serialize)]
struct Bar {
    name: String,
    value: String,
    length: String,
    interval_start: String,
    interval_length: String,
    is_reference: bool,
}

#[derive(Serialize)]
pub struct Remark {
    pub name: String,
    pub status: &'static str,
    pub reason: String,
}

#[derive(Serialize)]
pub struct Sweep {
    pub name: String,
    pub selected: String,
    trials: Vec<SweepRow>,
}

#[derive(Serialize)]
struct SweepRow {
    params: String,
    val: String,
    chosen: bool,
}

impl View {
    pub fn new(results: &Results) -> Self {
        let Results { data, runs, .. } = results;
        let scored: Vec<&RunResult> = runs.iter().filter(|run| run.status == Status::Ok).collect();
        let (rows, learners) = (data.rows, data.learners);
        Self {
            title: results.experiment.clone(),
            version: results.version,
            simulated: data.simulated.then_some(SIMULATED),
            data: format!(
                "{} training, {} validation and {} test answers, from {}, {} and {} learners.",
                thousands(rows.train),
                thousands(rows.val),
                thousands(rows.test),
                thousands(learners.train),
                thousands(learners.val),
                thousands(learners.test),
            ),
            warnings: data.warnings.clone(),
            tables: [
                table("Test scores", &COLUMNS, &scored),
                table("Species recognition", &Metric::RECOGNITION, &scored),
            ]
            .into_iter()
            .flatten()
            .collect(),
            panels: PANELS
                .iter()
                .filter_map(|&(metric, title)| panel(metric, title, &scored))
                .collect(),
            problems: runs.iter().flat_map(problems).collect(),
            sweeps: runs.iter().filter(|run| !run.selected.is_empty()).map(sweep).collect(),
        }
    }
}

/// The runs and the metrics that have any value; `None` if none has.
fn table(caption: &'static str, metrics: &[Metric], runs: &[&RunResult]) -> Option<Table> {
    let has = |run: &RunResult, metric: Metric| run.test(metric).is_some();
    let metrics: Vec<Metric> =
        metrics.iter().copied().filter(|&m| runs.iter().any(|run| has(run, m))).collect();
    let cell = |run: &RunResult, metric: Metric| {
        let merit =
            |run: &RunResult| run.rank.and(run.test(metric)).map(|score| metric.merit(score.mean));
        let best = merit(run).is_some() && runs.iter().all(|other| merit(other) <= merit(run));
        run.test(metric).map_or_else(Cell::default, |Statistic { mean, std, ci95, .. }| Cell {
            mean: format!("{mean:.4}"),
            std: if *std > 0.0 { format!("{std:.4}") } else { String::new() },
            interval: ci95.map(|[low, high]| format!("{low:.3}–{high:.3}")).unwrap_or_default(),
            best,
        })
    };
    let row = |run: &&RunResult| Row {
        name: run.name.clone(),
        rank: run.rank.map(|rank| rank.to_string()).unwrap_or_default(),
        audit: if run.audit == Audit::NotApplicable { "n/a" } else { run.audit.name() },
        cells: metrics.iter().map(|&metric| cell(run, metric)).collect(),
    };
    let rows: Vec<Row> =
        runs.iter().filter(|run| metrics.iter().any(|&m| has(run, m))).map(row).collect();
    (!rows.is_empty()).then(|| Table {
        caption,
        headings: metrics.iter().copied().map(heading).collect(),
        rows,
    })
}

fn panel(metric: Metric, title: &'static str, runs: &[&RunResult]) -> Option<Panel> {
    let honest = runs.iter().filter(|run| run.audit != Audit::Leaks);
    let mut scores: Vec<_> = honest.filter_map(|run| Some((run, run.test(metric)?))).collect();
    scores.sort_by(|a, b| b.1.mean.total_cmp(&a.1.mean));
    let interval = |score: &Statistic| score.ci95.unwrap_or([score.mean; 2]);
    let axis = scores.iter().map(|(_, score)| interval(score)[1]).fold(f64::MIN_POSITIVE, f64::max);
    let percent = |value: f64| format!("{:.2}", 100.0 * value / axis);
    let bar = |&(run, score): &(&&RunResult, &Statistic)| Bar {
        name: run.name.clone(),
        value: format!("{:.3}", score.mean),
        length: percent(score.mean),
        interval_start: percent(interval(score)[0]),
        interval_length: percent(interval(score)[1] - interval(score)[0]),
        is_reference: run.audit == Audit::NotApplicable,
    };
    (!scores.is_empty()).then(|| Panel { title, bars: scores.iter().map(bar).collect() })
}

fn problems(run: &RunResult) -> Vec<Remark> {
    let status = if run.audit == Audit::Leaks { run.audit.name() } else { run.status.name() };
    let own = run.reason.clone().map(|reason| Remark { name: run.name.clone(), status, reason });
    let trials = run
        .trials
        .iter()
        .filter(|trial| trial.status == Status::Failed && trial.reason != run.reason)
        .filter_map(|trial| {
            let name = format!("{} with {}", run.name, assignments(&trial.params));
            Some(Remark { name, status: trial.status.name(), reason: trial.reason.clone()? })
        });
    own.into_iter().chain(trials).collect()
}

fn sweep(run: &RunResult) -> Sweep {
    let trials = run.trials.iter().map(|trial| SweepRow {
        params: assignments(&trial.params),
        val: trial.val.map(|val| format!("{val:.4}")).unwrap_or_default(),
        chosen: trial.params == run.selected,
    });
    Sweep { name: run.name.clone(), selected: assignments(&run.selected), trials: trials.collect() }
}

fn assignments(params: &Map<String, Value>) -> String {
    params.iter().map(|(key, value)| format!("{key} = {value}")).collect::<Vec<_>>().join(", ")
}

fn thousands(number: usize) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", thousands(number / 1000), number % 1000)
    }
}
