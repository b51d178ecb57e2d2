//! Which metrics a report shows: those of `report.metrics`, or else those that suit the data.

use super::cost::{CostKind, Measure};
use super::names::distinct;
use super::results::Results;
use crate::eval::Metric;

const BINARY: [Metric; 4] = [Metric::Auc, Metric::Accuracy, Metric::Rmse, Metric::LogLoss];
/// For data with options, if any run predicts the one picked.
const CHOICE: [Metric; 4] = [Metric::Auc, Metric::Accuracy, Metric::LogLoss, Metric::McAccuracy];
/// The metrics of the CleverBirds paper, with AUC and the log losses.
const BIRDS: [Metric; 8] = [
    Metric::Auc,
    Metric::LogLoss,
    Metric::ErrorAp,
    Metric::MacroAccuracy,
    Metric::McAccuracy,
    Metric::McIncorrectAccuracy,
    Metric::McDistractorAccuracy,
    Metric::McLogLoss,
];
const BENCHMARK: [Metric; 2] = [Metric::Auc, Metric::Accuracy];

/// The columns of the score tables. Classifiers have a table of their own.
pub fn for_tables(results: &Results) -> Vec<Metric> {
    let mut chosen = distinct(results.report.metrics.iter().filter_map(Measure::metric));
    chosen.retain(|&metric| !metric.is_for_classifiers() && has_score(results, metric));
    if !chosen.is_empty() {
        chosen
    } else if results.is_about_birds() {
        BIRDS.into()
    } else if has_score(results, Metric::McAccuracy) {
        CHOICE.into()
    } else {
        BINARY.into()
    }
}

/// The metrics of the paired differences. A menu picks one, so there is room for them all.
pub fn for_differences(results: &Results) -> Vec<Metric> {
    let others = Metric::ALL.into_iter().filter(|_| results.report.metrics.is_empty());
    distinct(for_tables(results).into_iter().chain(others))
}

/// The metrics that have a table of models by data sets. Never empty.
pub fn for_benchmark(datasets: &[&Results]) -> Vec<Metric> {
    let mut chosen = distinct(chosen_in(datasets).iter().filter_map(Measure::metric));
    chosen.retain(|&metric| datasets.iter().any(|results| has_score(results, metric)));
    if chosen.is_empty() { BENCHMARK.into() } else { chosen }
}

/// The costs that follow the scores in the tables.
pub fn costs(datasets: &[&Results]) -> Vec<CostKind> {
    distinct(chosen_in(datasets).iter().filter_map(Measure::cost))
}

/// A warning for each metric that was chosen, and that no run has a score for.
pub fn warnings(datasets: &[&Results]) -> Vec<String> {
    let is_missing = |metric: &Metric| !datasets.iter().any(|results| has_score(results, *metric));
    let warning = |metric: Metric| {
        format!("no run has a score for `{}`, so the tables leave it out", metric.name())
    };
    chosen_in(datasets).iter().filter_map(Measure::metric).filter(is_missing).map(warning).collect()
}

/// The `report.metrics` of the first results that have any.
fn chosen_in<'a>(datasets: &[&'a Results]) -> &'a [Measure] {
    let mut lists = datasets.iter().map(|results| &results.report.metrics[..]);
    lists.find(|list| !list.is_empty()).unwrap_or_default()
}

fn has_score(results: &Results, metric: Metric) -> bool {
    results.runs.iter().any(|run| run.test_score(metric).is_some())
}
