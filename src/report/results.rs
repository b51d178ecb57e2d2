//! `results.json`.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::eval::{Metric, Statistic};
use crate::llm;

const FORMAT: u32 = 1;

#[derive(Debug, Serialize)]
pub struct Results {
    format: u32,
    pub experiment: String,
    /// The version of `cb` that wrote it.
    pub version: &'static str,
    pub data: DataFacts,
    pub steps: Steps,
    pub runs: Vec<RunResult>,
    pub samples: Vec<Sample>,
}

/// The runs' scores on a sample of the test rows that some of them were held to.
#[derive(Debug, Serialize)]
pub struct Sample {
    pub rows: usize,
    pub runs: Vec<RunResult>,
}

impl Results {
    pub fn new(
        experiment: String,
        data: DataFacts,
        steps: Steps,
        mut runs: Vec<RunResult>,
        mut samples: Vec<Sample>,
    ) -> Self {
        rank(runs.iter_mut().filter(|run| samples.is_empty() || !run.sample).collect());
        samples.iter_mut().for_each(|sample| rank(sample.runs.iter_mut().collect()));
        let version = env!("CARGO_PKG_VERSION");
        Self { format: FORMAT, experiment, version, data, steps, runs, samples }
    }
}

/// Ranks the runs that passed the audit by their test AUC.
fn rank(runs: Vec<&mut RunResult>) {
    let auc =
        |run: &RunResult| Some(run.test(Metric::Auc).filter(|_| run.audit == Audit::Causal)?.mean);
    let ranked: Vec<f64> = runs.iter().filter_map(|run| auc(run)).collect();
    for run in runs {
        run.rank = auc(run).map(|own| 1 + ranked.iter().filter(|&&other| other > own).count());
    }
}

#[derive(Debug, Default, Serialize)]
pub struct DataFacts {
    pub simulated: bool,
    pub rows: PerSplit,
    pub learners: PerSplit,
    pub warnings: Vec<String>,
}

impl DataFacts {
    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct PerSplit {
    pub train: usize,
    pub val: usize,
    pub test: usize,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Steps {
    pub ran: usize,
    pub cached: usize,
    pub failed: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Ok,
    Failed,
    Skipped,
    /// Only a trial can be.
    Pruned,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Audit {
    Causal,
    Leaks,
    #[default]
    NotApplicable,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
            Self::Pruned => "pruned",
        }
    }
}

impl Audit {
    pub fn name(self) -> &'static str {
        match self {
            Self::Causal => "causal",
            Self::Leaks => "leaks",
            Self::NotApplicable => "not_applicable",
        }
    }
}

#[derive(Debug, Default, Serialize)]
pub struct RunResult {
    pub name: String,
    pub kind: String,
    pub status: Status,
    /// Why it failed or was skipped, or how it leaks.
    pub reason: Option<String>,
    pub audit: Audit,
    pub rank: Option<usize>,
    pub trials: Vec<TrialResult>,
    pub selected: Map<String, Value>,
    pub val: Option<SplitScores>,
    pub test: Option<SplitScores>,
    /// Whether `eval.max_rows` left some test rows unscored.
    pub sample: bool,
    /// For a language model, how its replies were read.
    pub replies: Option<llm::Tally>,
    /// Paths from the output folder, in the order of each metric's `values`.
    pub predictions: Vec<String>,
    pub models: Vec<String>,
    /// The mean wall time of one fit, when it ran.
    pub fit_seconds: Option<f64>,
    /// Every setting that had an effect, by its dotted key.
    pub config: Map<String, Value>,
}

impl RunResult {
    pub fn test(&self, metric: Metric) -> Option<&Statistic> {
        self.test.as_ref()?.metrics.get(&metric)?.as_ref()
    }
}

#[derive(Debug, Serialize)]
pub struct TrialResult {
    pub params: Map<String, Value>,
    pub status: Status,
    pub val: Option<f64>,
    /// How long a network trained.
    pub epochs: Option<usize>,
    pub reason: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct SplitScores {
    pub rows: usize,
    #[serde(flatten)]
    pub metrics: BTreeMap<Metric, Option<Statistic>>,
}
