//! The runs' scores on each slice, for the page and for print.

use super::cell::{ScoreCell, interval, p_value, stars};
use super::format::{separated_count, with_separators};
use super::grid::{DetailCell, DetailTable, decimal};
use super::latex::{ColumnGroup, LatexRow, Table};
use crate::eval::{Diagnostics, Metric, SLICE_METRICS, Slice, SliceGroup};
use crate::report::metrics;
use crate::report::protocol::Protocol;
use crate::report::results::{Results, RunResult};

/// One slice, for the runs that have the same groups in it.
pub struct SliceScores<'a> {
    /// Never empty.
    runs: Vec<(&'a RunResult, &'a Slice)>,
    protocol: Protocol,
}

impl<'a> SliceScores<'a> {
    /// The slices of the first run.
    pub fn all(runs: &'a [(&RunResult, Diagnostics)]) -> Vec<Self> {
        let sizes = |slice: &'a Slice| slice.groups.iter().map(|group| (&group.name, group.rows));
        let with_peers = |slice: &'a Slice| {
            // Runs with other training data may have different groups.
            let is_same =
                |other: &&'a Slice| other.name == slice.name && sizes(other).eq(sizes(slice));
            let runs = Vec::from_iter(
                runs.iter().filter_map(|(run, it)| Some((*run, it.slices.iter().find(is_same)?))),
            );
            Self { protocol: Protocol::shared(runs.iter().map(|run| run.0)), runs }
        };
        runs.first().iter().flat_map(|(_, first)| &first.slices).map(with_peers).collect()
    }

    pub fn slice(&self) -> &'a Slice {
        self.runs[0].1
    }

    fn has(&self, metric: Metric) -> bool {
        self.runs
            .iter()
            .flat_map(|(_, slice)| &slice.groups)
            .any(|group| group.metrics.contains_key(&metric))
    }

    /// A run's score in each group, and then the gap and its p-value if the groups are compared.
    fn cells(&self, (run, slice): (&RunResult, &Slice), metric: Metric) -> Vec<ScoreCell> {
        let objective = |run: &RunResult, group: &SliceGroup| {
            run.rank.and(group.metrics.get(&metric)).map(|&it| metric.objective(it))
        };
        let cell = |(index, group): (usize, &SliceGroup)| {
            let own = objective(run, group);
            ScoreCell {
                best: own.is_some()
                    && self
                        .runs
                        .iter()
                        .all(|(run, slice)| objective(run, &slice.groups[index]) <= own),
                interval: group.intervals.get(&metric).copied().map(interval).unwrap_or_default(),
                ..ScoreCell::text(decimal(group.metrics.get(&metric).copied(), 3))
            }
        };
        let mut cells = Vec::from_iter(slice.groups.iter().enumerate().map(cell));
        if self.slice().gaps.contains_key(&metric) {
            let (gap, p) =
                slice.gaps.get(&metric).map_or((None, None), |gap| (Some(gap.gap), gap.p));
            cells.extend([
                ScoreCell { mark: stars(p), ..ScoreCell::text(decimal(gap, 3)) },
                ScoreCell::text(p_value(p)),
            ]);
        }
        cells
    }

    fn gap_headings(&self, metric: Metric) -> impl Iterator<Item = &'static str> {
        self.slice().gaps.contains_key(&metric).then_some(["Gap", "p"]).into_iter().flatten()
    }

    /// One for each metric.
    pub fn grids(&self) -> impl Iterator<Item = DetailTable> {
        SLICE_METRICS.into_iter().filter(|&metric| self.has(metric)).map(|metric| {
            let groups = self.slice().groups.iter().map(|group| {
                let learners =
                    group.learners.map(|count| format!("\n{}", separated_count(count, "learner")));
                let (rows, correct) =
                    (separated_count(group.rows, "row"), 100.0 * group.correct_rate);
                let detail =
                    format!("{rows}{}\n{correct:.0}% correct", learners.unwrap_or_default());
                DetailCell { detail, ..group.name.as_str().into() }
            });
            let row = |&(run, slice): &(&RunResult, &Slice)| {
                let mut cells =
                    Vec::from_iter(self.cells((run, slice), metric).into_iter().map(|cell| {
                        DetailCell { text: cell.mean, detail: cell.interval, strong: cell.best }
                    }));
                for (cell, group) in
                    cells.iter_mut().zip(&slice.groups).filter(|_| metric == Metric::Ece)
                {
                    cell.detail.extend(
                        group
                            .predicted_rate
                            .map(|rate| format!("\n{:.0}% predicted", 100.0 * rate)),
                    );
                }
                cells.insert(0, self.protocol.row_name(run).into());
                cells
            };
            DetailTable {
                name: self.slice().name.clone(),
                metric: metric.heading(),
                headings: ["Run".into()]
                    .into_iter()
                    .chain(groups)
                    .chain(self.gap_headings(metric).map(Into::into))
                    .collect(),
                rows: self.runs.iter().map(row).collect(),
            }
        })
    }

    /// The first of the tables' metrics that slices have, and calibration too if the groups are compared.
    pub fn table(&self, results: &Results, notes: &[String]) -> Table {
        let (Slice { name, groups, gaps }, wanted) = (self.slice(), metrics::for_tables(results));
        let first = wanted.iter().chain(&SLICE_METRICS).copied().find(|&metric| self.has(metric));
        let mut metrics =
            Vec::from_iter(first.into_iter().chain((!gaps.is_empty()).then_some(Metric::Ece)));
        metrics.dedup();
        let row = |&scores: &(&RunResult, &Slice)| {
            let cells = metrics.iter().flat_map(|&metric| self.cells(scores, metric));
            LatexRow::new(
                self.protocol.row_name(scores.0),
                cells.map(|cell| ScoreCell { note: cell.interval.clone(), ..cell }),
            )
        };
        let counts = metrics.iter().flat_map(|&metric| {
            let counts = groups.iter().map(|group| ScoreCell::text(with_separators(group.rows)));
            counts.chain(self.gap_headings(metric).map(|_| ScoreCell::default()))
        });
        let columns = |&metric: &Metric| {
            let names = groups.iter().map(|group| group.name.clone());
            ColumnGroup::new(
                metric.heading(),
                names.chain(self.gap_headings(metric).map(Into::into)),
            )
        };
        let mut legend = vec![
            "In brackets are 95% confidence intervals over learners, and the best score is bold."
                .into(),
        ];
        legend.extend((!gaps.is_empty()).then(|| {
            "The gap is between the highest and the lowest group, and p is from a permutation test over learners.".into()
        }));
        legend.extend_from_slice(notes);
        Table {
            name: format!("{} {name}", results.title()),
            caption: self
                .protocol
                .append_to(&format!("{}, by slice: {name}", results.caption("Test scores"))),
            legend,
            stub: "Run",
            groups: metrics.iter().map(columns).collect(),
            rows: self
                .runs
                .iter()
                .map(row)
                .chain([LatexRow { ruled: true, ..LatexRow::new("Answers", counts) }])
                .collect(),
        }
    }
}
