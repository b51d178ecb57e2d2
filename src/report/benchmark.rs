//! The results of the same runs on several data sets, and the runs' mean ranks.

use super::metrics;
use super::names::distinct;
use super::results::{AuditStatus, Results, RunResult};
use crate::eval::Metric;

pub struct Benchmark {
    pub name: String,
    pub columns: Vec<Column>,
}

/// The results on one data set.
pub struct Column {
    pub name: String,
    /// Its results folder, inside the benchmark's.
    pub folder: String,
    pub results: Results,
}

/// A run's mean rank over the data sets on which it is ranked.
#[derive(Clone, Copy)]
pub struct MeanRank {
    pub mean: f64,
    pub datasets: usize,
}

impl Benchmark {
    /// The metrics that have a table. Mean ranks are by the first.
    pub fn metrics(&self) -> Vec<Metric> {
        metrics::for_benchmark(&Vec::from_iter(self.columns.iter().map(|column| &column.results)))
    }

    pub fn text_width(&self) -> Option<usize> {
        self.columns.iter().find_map(|column| column.results.report.text_width)
    }

    pub fn run_names(&self) -> Vec<&str> {
        let runs = self.columns.iter().flat_map(|column| &column.results.runs);
        distinct(runs.map(|run| run.name.as_str()))
    }

    /// The number of data sets on which any run is ranked.
    pub fn ranked_datasets(&self) -> usize {
        let metric = self.metrics()[0];
        self.columns.iter().filter(|column| !column.ranked_runs(metric).is_empty()).count()
    }

    /// `None` for a run that is ranked nowhere, or that leaks on any data set.
    pub fn mean_rank(&self, run: &str) -> Option<MeanRank> {
        let mut results = self.columns.iter().filter_map(|column| column.run(run));
        let leaks = results.any(|result| result.audit == AuditStatus::Leaks);
        let (metric, names) = (self.metrics()[0], self.run_names());
        let ranks = Vec::from_iter(
            self.columns.iter().filter_map(|column| column.rank(run, metric, &names)),
        );
        let (sum, datasets) = (ranks.iter().sum::<f64>(), ranks.len());
        (datasets > 0 && !leaks).then(|| MeanRank { mean: sum / datasets as f64, datasets })
    }

    /// The runs that are ranked on every data set, best first, with their mean ranks among themselves.
    pub fn complete_ranking(&self) -> Vec<(String, f64)> {
        let (metric, all) = (self.metrics()[0], self.ranked_datasets());
        let mut names = self.run_names();
        names.retain(|name| self.mean_rank(name).is_some_and(|rank| rank.datasets == all));
        let with_rank = |&name: &&str| {
            let ranks = self.columns.iter().filter_map(|column| column.rank(name, metric, &names));
            (name.to_owned(), ranks.sum::<f64>() / all as f64)
        };
        let mut ranking = Vec::from_iter(names.iter().map(with_rank));
        ranking.sort_by(|a, b| a.1.total_cmp(&b.1));
        ranking
    }
}

impl Column {
    pub fn run(&self, name: &str) -> Option<&RunResult> {
        self.results.run(name)
    }

    /// The runs that passed the audit, and have a score on the rows that most of them share.
    pub fn ranked_runs(&self, metric: Metric) -> Vec<&RunResult> {
        let test_set = self.results.main_test_set();
        let is_ranked = |run: &&RunResult| {
            run.rank.is_some()
                && run.test_set.as_deref() == test_set
                && run.test_score(metric).is_some()
        };
        self.results.runs.iter().filter(is_ranked).collect()
    }

    /// Runs with equal scores share the mean of their places, as in the Friedman test.
    fn rank(&self, name: &str, metric: Metric, among: &[&str]) -> Option<f64> {
        let objective = |run: &&RunResult| Some(metric.objective(run.test_score(metric)?.mean));
        let mut runs = self.ranked_runs(metric);
        runs.retain(|run| among.contains(&&*run.name));
        let own = objective(runs.iter().find(|run| run.name == name)?)?;
        let scores = || runs.iter().filter_map(objective);
        let better = scores().filter(|&other| other > own).count();
        let equal = scores().filter(|&other| other == own).count();
        Some(better as f64 + (equal as f64 + 1.0) / 2.0)
    }
}
