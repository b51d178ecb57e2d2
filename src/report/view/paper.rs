//! The table that papers print, with the improvement of the best run below it.

use super::cell::{ScoreCell, p_value};
use super::format::signed;
use super::latex::{ColumnGroup, LatexRow, Table};
use crate::eval::{Metric, PairedComparison};
use crate::report::results::RunResult;

pub const TEST: &str =
    "a two-sided paired bootstrap over learners, adjusted for multiple comparisons by max-t";
pub const STARS: &str = "* p < 0.05, ** p < 0.01, *** p < 0.001";

/// How far the best run is ahead of the baseline or, without one, of the second best.
#[derive(Clone, Copy)]
pub struct Improvement {
    share: f64,
    p: Option<f64>,
    has_baseline: bool,
}

impl Improvement {
    pub fn of(peers: &[&RunResult], metric: Metric) -> Option<Self> {
        let has_baseline =
            peers.iter().any(|run| run.comparisons.versus_baseline.contains_key(&metric));
        let compared = peers.iter().filter_map(|run| {
            let all = if has_baseline {
                &run.comparisons.versus_baseline
            } else {
                &run.comparisons.versus_best
            };
            let PairedComparison { against, estimate } = all.get(&metric)?;
            (*against != run.name).then_some((run.test_score(metric)?.mean, estimate))
        });
        let (mean, estimate) =
            compared.max_by(|a, b| metric.objective(a.0).total_cmp(&metric.objective(b.0)))?;
        let (gain, reference) = match has_baseline {
            true => (estimate.difference, mean - estimate.difference),
            false => (-estimate.difference, mean),
        };
        let share = metric.objective(gain) / reference.abs();
        share.is_finite().then_some(Self { share, p: estimate.p, has_baseline })
    }
}

/// `improvements` has one for each of the first columns.
pub fn table(
    (name, caption): (String, String),
    baseline: Option<&str>,
    groups: Vec<ColumnGroup>,
    mut rows: Vec<LatexRow>,
    improvements: &[Option<Improvement>],
) -> Table {
    let legend = legend(baseline, &rows, improvements);
    if improvements.iter().any(Option::is_some) {
        let columns = groups.iter().map(|group| group.columns.len()).sum();
        let row = |name, text: fn(Improvement) -> String| {
            let texts =
                (0..columns).map(|column| improvements.get(column).copied().flatten().map(text));
            LatexRow::new(name, texts.map(|text| ScoreCell::text(text.unwrap_or_default())))
        };
        rows.push(LatexRow {
            ruled: true,
            ..row("Improvement", |it| signed(100.0 * it.share, 2) + "%")
        });
        rows.push(row("Adjusted p", |it| p_value(it.p)));
    }
    Table { name, caption, legend, stub: "Run", groups, rows }
}

fn legend(
    baseline: Option<&str>,
    rows: &[LatexRow],
    improvements: &[Option<Improvement>],
) -> Vec<String> {
    let any_cell = |test: fn(&ScoreCell) -> bool| rows.iter().flat_map(|row| &row.cells).any(test);
    let any_improvement =
        |has_baseline| improvements.iter().flatten().any(|it| it.has_baseline == has_baseline);
    let baseline = baseline.unwrap_or("the baseline");
    let sentences = [
        any_cell(|cell| cell.best).then(|| match any_cell(|cell| cell.second) {
            true => "The best score is bold, and the second underlined.".into(),
            false => "The best score is bold.".into(),
        }),
        any_cell(|cell| !cell.std.is_empty()).then(|| "± is the standard deviation over seeds and folds.".into()),
        any_improvement(true).then(|| {
            format!("Stars mark differences from {baseline} ({STARS}), and the improvement is that of the best other run over it.")
        }),
        any_improvement(false).then(|| {
            let subject = if any_improvement(true) { "Where that has no score, the" } else { "The" };
            format!("{subject} improvement is that of the best run over the second.")
        }),
        any_cell(|cell| cell.mark == "†").then(|| "† is not significantly different from the best.".into()),
        improvements.iter().any(Option::is_some).then(|| format!("The test is {TEST}.")),
    ];
    sentences.into_iter().flatten().collect()
}
