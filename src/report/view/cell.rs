//! One cell of a table of scores.

use serde::Serialize;

use super::format::with_separators;
use crate::eval::{Metric, ReplicateStats};
use crate::report::cost::CostKind;
use crate::report::results::RunResult;

/// All strings are empty where the metric is undefined.
#[derive(Clone, Default, Serialize)]
pub struct ScoreCell {
    pub mean: String,
    /// The standard deviation over seeds and folds, if there are several.
    pub std: String,
    pub interval: String,
    /// Whether no ranked run does better.
    pub best: bool,
    /// Whether only the best do.
    pub second: bool,
    /// Whether it is not the best, but not significantly different from the best.
    pub tied: bool,
    /// In print: the stars of its difference from the baseline or, without one, a dagger if it is `tied`.
    pub mark: &'static str,
    /// A few words that qualify the score, or stand in for it.
    pub note: String,
}

impl ScoreCell {
    /// A run's score, marked by how it compares with those of its `peers`, which include it.
    pub(super) fn new(run: &RunResult, metric: Metric, peers: &[&RunResult]) -> Self {
        let Some(score) = run.test_score(metric) else { return Self::default() };
        let objective = |run: &RunResult| {
            run.rank.and(run.test_score(metric)).map(|score| metric.objective(score.mean))
        };
        let better =
            Vec::from_iter(peers.iter().map(|it| objective(it)).filter(|it| *it > objective(run)));
        let best = run.rank.is_some() && better.is_empty();
        let test = run.comparisons.versus_best.get(&metric).filter(|_| !best);
        let tied = test.is_some_and(|comparison| !comparison.estimate.is_significant);
        let mark = match run.comparisons.versus_baseline.get(&metric) {
            Some(comparison) => stars(comparison.estimate.p),
            None if tied => "†",
            None => "",
        };
        let second = test.is_some() && better.iter().all(|other| *other == better[0]);
        Self { best, second, tied, mark, ..Self::unmarked(score) }
    }

    pub(super) fn unmarked(ReplicateStats { mean, std, ci95, values }: &ReplicateStats) -> Self {
        Self {
            std: if values.len() > 1 { format!("{std:.4}") } else { String::new() },
            interval: ci95.map(interval).unwrap_or_default(),
            ..Self::text(format!("{mean:.4}"))
        }
    }

    pub(super) fn text(text: impl Into<String>) -> Self {
        Self { mean: text.into(), ..Self::default() }
    }

    pub(super) fn cost(run: &RunResult, kind: CostKind) -> Self {
        let unit = if kind == CostKind::PeakMemoryBytes { 1e6 } else { 1.0 };
        match kind.of(&run.cost).map(|value| value / unit) {
            None => Self::default(),
            Some(value) if kind == CostKind::Parameters || value >= 100.0 => {
                Self::text(with_separators(value.round() as usize))
            }
            Some(value) if value >= 1.0 => Self::text(format!("{value:.1}")),
            Some(value) => Self::text(format!("{value:.3}")),
        }
    }

    pub(super) fn with_note(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }
}

pub fn interval([low, high]: [f64; 2]) -> String {
    format!("{low:.3}–{high:.3}")
}

pub fn stars(p: Option<f64>) -> &'static str {
    match p {
        Some(..0.001) => "***",
        Some(..0.01) => "**",
        Some(..0.05) => "*",
        _ => "",
    }
}

/// Rounded down, so that it agrees with its stars.
pub fn p_value(p: Option<f64>) -> String {
    match p {
        None => String::new(),
        Some(..0.001) => "<0.001".into(),
        Some(p) => format!("{:.3}", (p * 1e3 + 1e-9).floor() / 1e3),
    }
}
