//! A paper's further tables: differences, the data's statistics, the chosen settings and the cost.

use super::cell::{ScoreCell, p_value, stars};
use super::format::{signed, with_separators};
use super::latex::{ColumnGroup, LatexRow, Table};
use super::paper::{STARS, TEST};
use crate::data::Totals;
use crate::eval::{Metric, PairedComparison};
use crate::report::cost::CostKind;
use crate::report::names::{distinct, setting_text};
use crate::report::protocol::Protocol;
use crate::report::results::{AuditStatus, Results, RunResult};

pub const COST_NOTE: &str = "Times are CPU time without start-up or waiting, and without the features that runs share. \
                             Memory is the most that one fit took.";
const MAX_VALUE_CHARS: usize = 24;

/// The results of one experiment, on one or more data sets.
pub struct Appendix<'a> {
    pub title: &'a str,
    /// Each with its heading, which is empty if it is the only one.
    pub datasets: Vec<(&'a str, &'a Results)>,
    pub metrics: Vec<Metric>,
    /// The notices that captions end with.
    pub one_seed: Option<&'a str>,
    pub simulated: Option<&'a str>,
}

impl Appendix<'_> {
    /// Each table that has rows, with the stem of its file's name.
    pub fn tables(&self) -> Vec<(String, Table)> {
        let all = [
            ("differences", self.differences()),
            ("data", self.data()),
            ("settings", self.settings()),
            ("cost", self.cost()),
        ];
        let labelled = |(stem, table): (&str, Table)| {
            let table = Table { name: format!("{} {stem}", self.title), ..table };
            (!table.rows.is_empty()).then(|| (stem.into(), table))
        };
        all.into_iter().filter_map(labelled).collect()
    }

    fn runs(&self) -> impl Iterator<Item = &RunResult> {
        let runs = self.datasets.iter().flat_map(|(_, results)| &results.runs);
        runs.filter(|run| run.test.is_some() && run.audit != AuditStatus::Leaks)
    }

    /// A table with `columns` under each data set. `rows` has each one's run and name, and `cells` fills it.
    fn by_dataset<R>(
        &self,
        (caption, mut legend): (&str, Vec<String>),
        columns: &[String],
        rows: Vec<(&RunResult, R)>,
        name: impl Fn(String, &R) -> String,
        cells: impl Fn(&RunResult, &R) -> Vec<ScoreCell>,
    ) -> Table {
        let shared = Protocol::shared(self.runs());
        let group = |&(heading, results): &(&str, &Results)| match (
            Protocol::shared(&results.runs).without(&shared).append_to(heading),
            columns,
        ) {
            (heading, [_]) if !heading.is_empty() => ColumnGroup::new("", [heading]),
            (heading, _) => ColumnGroup::new(&heading, columns),
        };
        let row = |(run, row): &(&RunResult, R)| {
            let on = |(_, results): &(&str, &Results)| {
                let own = results.run(&run.name).filter(|run| run.audit != AuditStatus::Leaks);
                let mut cells = own.map(|run| cells(run, row)).unwrap_or_default();
                cells.resize(columns.len(), ScoreCell::default());
                cells
            };
            let everywhere = Protocol::shared(self.runs().filter(|other| other.name == run.name));
            LatexRow::new(
                name(everywhere.without(&shared).append_to(&run.name), row),
                self.datasets.iter().flat_map(on),
            )
        };
        let mut rows = Vec::from_iter(rows.iter().map(row));
        rows.retain(|row| row.cells.iter().any(|cell| !cell.mean.is_empty()));
        legend.extend(self.simulated.map(Into::into));
        let caption = match self.datasets[..] {
            [(_, only)] => shared.append_to(&only.caption(caption)),
            _ => shared.append_to(caption),
        };
        Table {
            name: String::new(),
            caption,
            legend,
            stub: "Run",
            groups: self.datasets.iter().map(group).collect(),
            rows,
        }
    }

    /// The first of each name.
    fn distinct_runs(&self) -> Vec<(&RunResult, ())> {
        let names = distinct(self.runs().map(|run| &run.name));
        names
            .into_iter()
            .filter_map(|name| Some((self.runs().find(|run| run.name == *name)?, ())))
            .collect()
    }

    fn differences(&self) -> Table {
        let has_baseline = self.runs().any(|run| !run.comparisons.versus_baseline.is_empty());
        let baseline = self.datasets.iter().find_map(|(_, results)| results.baseline.as_deref());
        let compared = self.runs().flat_map(|run| run.comparisons.versus_baseline.values());
        let reference = match distinct(compared.map(|it| it.against.as_str()))[..] {
            [] => "the best run",
            [only] => only,
            _ => baseline.unwrap_or("the baseline"),
        };
        let mut legend = vec![
            format!(
                "Each is a run's test score minus that of {reference}, with its simultaneous 95% confidence interval."
            ),
            format!("The test is {TEST} ({STARS})."),
        ];
        legend.extend(self.one_seed.map(Into::into));
        let cells = |run: &RunResult, (): &()| {
            let all = if has_baseline {
                &run.comparisons.versus_baseline
            } else {
                &run.comparisons.versus_best
            };
            let pair = |metric| match all.get(metric) {
                Some(PairedComparison { against, estimate }) if *against != run.name => {
                    let [low, high] = estimate.ci95.map(|end| signed(end, 4));
                    let difference = ScoreCell {
                        mark: stars(estimate.p),
                        ..ScoreCell::text(signed(estimate.difference, 4))
                    };
                    [
                        difference.with_note(format!("{low}, {high}")),
                        ScoreCell::text(p_value(estimate.p)),
                    ]
                }
                _ => Default::default(),
            };
            self.metrics.iter().flat_map(pair).collect()
        };
        let columns = Vec::from_iter(
            self.metrics.iter().flat_map(|metric| [metric.heading().into(), "p".into()]),
        );
        self.by_dataset(
            ("Differences in test scores", legend),
            &columns,
            self.distinct_runs(),
            |run, ()| run,
            cells,
        )
    }

    fn cost(&self) -> Table {
        let cells =
            |run: &RunResult, (): &()| CostKind::ALL.map(|kind| ScoreCell::cost(run, kind)).into();
        let columns = CostKind::ALL.map(|kind| kind.heading().into());
        self.by_dataset(
            ("Cost", vec![COST_NOTE.into()]),
            &columns,
            self.distinct_runs(),
            |run, ()| run,
            cells,
        )
    }

    /// A run's first row has its budget, and each other one a setting.
    fn settings(&self) -> Table {
        let mut rows = Vec::new();
        for (run, ()) in self.distinct_runs() {
            let keys = self
                .runs()
                .filter(|other| other.name == run.name)
                .flat_map(|other| other.selected.keys());
            rows.extend(
                [None]
                    .into_iter()
                    .chain(distinct(keys).into_iter().map(Some))
                    .map(|key| (run, key)),
            );
        }
        let cells = |run: &RunResult, key: &Option<&String>| {
            let cell = match key {
                None => (!run.selected.is_empty())
                    .then(|| ScoreCell::text(run.trials.len().to_string())),
                Some(key) => run.selected.get(*key).map(|value| ScoreCell {
                    mark: if run.on_edge.contains(key) { "†" } else { "" },
                    ..ScoreCell::text(abbreviate(setting_text(value)))
                }),
            };
            Vec::from_iter(cell)
        };
        let name = |run: String, key: &Option<&String>| {
            key.map_or(format!("{run}: trials"), |key| format!("\u{2003}{key}"))
        };
        let mut legend = vec!["Each was chosen on validation rows.".to_owned()];
        if self.runs().any(|run| !run.on_edge.is_empty()) {
            legend.push("† is on the edge of its search space.".into());
        }
        Table {
            stub: "Run and setting",
            ..self.by_dataset(("Chosen settings", legend), &["Value".into()], rows, name, cells)
        }
    }

    fn data(&self) -> Table {
        let row = |&(heading, results): &(&str, &Results)| {
            let Totals { learners, answers, concepts, items, correct, median_length } =
                results.data.totals?;
            let count = |count| {
                ScoreCell::text(if count > 0 { with_separators(count) } else { String::new() })
            };
            let correct =
                ScoreCell::text(format!("{:.1}%", 100.0 * correct as f64 / answers as f64));
            let cells = [learners, answers, concepts, items, median_length]
                .map(count)
                .into_iter()
                .chain([correct]);
            let name = if heading.is_empty() {
                results.dataset.as_deref().unwrap_or(self.title)
            } else {
                heading
            };
            let name =
                if results.data.simulated { format!("{name} (simulated)") } else { name.into() };
            Some(LatexRow::new(name, cells))
        };
        Table {
            name: String::new(),
            caption: "Statistics of the data".into(),
            legend: vec!["The counts are over all splits, after any repairs.".into()],
            stub: "Data set",
            groups: vec![ColumnGroup::new(
                "",
                ["Learners", "Answers", "Concepts", "Items", "Median length", "Correct"],
            )],
            rows: self.datasets.iter().filter_map(row).collect(),
        }
    }
}

/// A cell cannot wrap.
fn abbreviate(text: String) -> String {
    match text.char_indices().nth(MAX_VALUE_CHARS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}
