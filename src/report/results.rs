//! The contents of `results.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::cost::{Cost, Measure};
use crate::data::{Leak, LeakAction, Totals};
use crate::error::{bad_input, require};
use crate::eval::{Analysis, Gap, Metric, ReplicateStats, RunComparisons};
use crate::nn::Curve;
use crate::{json, llm};

const FORMAT: u32 = 1;

/// The folders in which each run has one of its own.
pub const ANALYSIS_DIR: &str = "analysis";
pub const PREDICTIONS_DIR: &str = "predictions";
pub const MODELS_DIR: &str = "models";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Results {
    pub format: u32,
    pub experiment: String,
    /// The data set's name, if the experiment is part of a benchmark.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dataset: Option<String>,
    /// Why no run could start on that data set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(flatten)]
    pub report: ReportSettings,
    /// The version of `cb` that wrote it.
    pub version: String,
    pub data: DataInfo,
    pub steps: StepTotals,
    pub baseline: Option<String>,
    pub runs: Vec<RunResult>,
    pub samples: Vec<SampleResults>,
    pub provenance: Provenance,
}

/// The `report` section.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReportSettings {
    /// Empty unless set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub metrics: Vec<Measure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text_width: Option<usize>,
}

/// The runs' scores on the sample of test rows that `eval.max_rows` limited some of them to.
#[derive(Debug, Serialize, Deserialize)]
pub struct SampleResults {
    pub rows: usize,
    pub runs: Vec<RunResult>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Provenance {
    /// When the command ended, in UTC.
    pub date: Option<String>,
    pub command: String,
    /// The commit of the repository that holds the experiment file, if any.
    pub commit: Option<String>,
    pub libtorch: String,
    /// Older results lack it.
    pub xgboost: Option<String>,
    /// `None` unless the data has a query.
    pub duckdb: Option<String>,
    /// Empty unless the runs come from several commands. `commit` is then set only if they agree.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<ProvenancePart>,
}

/// One command, and the runs that come from it.
#[derive(Debug, Serialize, Deserialize)]
pub struct ProvenancePart {
    pub runs: Vec<String>,
    pub command: String,
    pub commit: Option<String>,
    /// The version of `cb`.
    pub version: String,
}

/// What a run's scores depend on. A later command that leaves the run out keeps them while it holds.
#[derive(Debug, Serialize, Deserialize)]
pub struct RunBasis {
    /// The hash of the run's settings as they were written.
    pub definition: String,
    /// The hashes of its prepared splits.
    pub splits: [String; 3],
    /// The hash of each of the user's files that it read, by its path from the experiment's folder.
    pub files: BTreeMap<String, String>,
}

impl Results {
    pub const FILE: &str = "results.json";

    pub fn new(experiment: String) -> Self {
        Self {
            format: FORMAT,
            experiment,
            version: env!("CARGO_PKG_VERSION").into(),
            ..Self::default()
        }
    }

    pub fn read(folder: &Path) -> Result<Self> {
        read_versioned(&folder.join(Self::FILE), FORMAT)
    }

    pub fn run(&self, name: &str) -> Option<&RunResult> {
        self.runs.iter().find(|run| run.name == name)
    }

    /// The experiment's name, with the data set's if it has one.
    pub fn title(&self) -> String {
        match self.dataset.as_ref().filter(|dataset| **dataset != self.experiment) {
            Some(dataset) => format!("{} on {dataset}", self.experiment),
            None => self.experiment.clone(),
        }
    }

    /// A caption, with the data set's name if it has one.
    pub fn caption(&self, text: &str) -> String {
        self.dataset.as_ref().map_or(text.into(), |dataset| format!("{text} on {dataset}"))
    }

    /// Whether the data is CleverBirds or its simulation, which the report has special words for.
    pub fn is_about_birds(&self) -> bool {
        self.data.cleverbirds || self.runs.iter().any(RunResult::is_about_birds)
    }

    /// The test set that most ranked runs were scored on; in a tie, the first.
    pub fn main_test_set(&self) -> Option<&str> {
        let ranked_on = |test_set: &&str| {
            let ranked = self.runs.iter().filter(|run| run.rank.is_some());
            ranked.filter(|run| run.test_set.as_deref() == Some(test_set)).count()
        };
        self.runs.iter().filter_map(|run| run.test_set.as_deref()).rev().max_by_key(ranked_on)
    }

    /// Ranks the runs that passed the audit by their test AUC, each among those that were scored on
    /// the same rows.
    pub fn rank(&mut self) {
        let all_sampled =
            self.runs.iter().all(|run| run.sample || run.test.is_none()) && self.samples.is_empty();
        self.runs.iter_mut().for_each(|run| run.rank = None);
        rank(self.runs.iter_mut().filter(|run| all_sampled || !run.sample).collect());
        self.samples.iter_mut().for_each(|sample| rank(sample.runs.iter_mut().collect()));
    }
}

/// Reads a JSON file, unless its `format` is above `newest`.
pub(super) fn read_versioned<T: DeserializeOwned>(file: &Path, newest: u32) -> Result<T> {
    let damaged = |error| bad_input!("{error:#}");
    let format = json::read::<Value>(file).map_err(damaged)?["format"].as_u64();
    require!(format <= Some(newest.into()), "{} needs a newer cb", file.display());
    json::read(file).map_err(damaged)
}

fn rank(runs: Vec<&mut RunResult>) {
    let auc =
        |run: &RunResult| Some(run.test_score(Metric::Auc).filter(|_| run.audit.is_ranked())?.mean);
    let ranked =
        Vec::from_iter(runs.iter().filter_map(|run| Some((run.test_set.clone(), auc(run)?))));
    for run in runs {
        let peers = ranked.iter().filter(|(test_set, _)| *test_set == run.test_set);
        run.rank = auc(run).map(|score| 1 + peers.filter(|(_, other)| *other > score).count());
    }
}

/// Fills in the comparisons of each group of two or more runs that passed the audit and share a
/// test set. `compare` receives the runs, a group's indices and the place in the group of each
/// one's baseline.
pub fn compare_runs(
    runs: &mut [RunResult],
    baseline: Option<&str>,
    compare: impl Fn(&[RunResult], &[usize], Vec<Option<usize>>) -> Result<Vec<RunComparisons<usize>>>,
) -> Result<()> {
    let mut by_test_set: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (index, run) in runs.iter().enumerate().filter(|(_, run)| run.audit.is_ranked()) {
        run.test_set.iter().for_each(|set| by_test_set.entry(set.clone()).or_default().push(index));
    }
    for indices in by_test_set.values().filter(|indices| indices.len() > 1) {
        let names: Vec<String> = indices.iter().map(|&index| runs[index].name.clone()).collect();
        let peers = Vec::from_iter(indices.iter().map(|&index| &runs[index]));
        let baselines = peers.iter().map(|run| baseline_of(run, &peers, baseline?)).collect();
        for (&index, comparisons) in indices.iter().zip(compare(runs, indices, baselines)?) {
            runs[index].comparisons = comparisons.with_names(&names);
        }
    }
    Ok(())
}

/// Where `vary` has made several of the baseline, it is the one with the run's own values, or else the first.
fn baseline_of(run: &RunResult, peers: &[&RunResult], baseline: &str) -> Option<usize> {
    let is_baseline =
        |run: &RunResult| run.name == baseline || run.variant.of.as_deref() == Some(baseline);
    let matches = |run: &RunResult, other: &RunResult| {
        other
            .variant
            .settings
            .iter()
            .all(|(key, value)| run.variant.settings.get(key) == Some(value))
    };
    let is_paired =
        !is_baseline(run) || peers.iter().any(|it| !is_baseline(it) && matches(it, run));
    let own = peers.iter().position(|other| is_paired && is_baseline(other) && matches(run, other));
    own.or_else(|| peers.iter().position(|other| is_baseline(other)))
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct DataInfo {
    pub simulated: bool,
    /// Whether it is the complete, real CleverBirds data set.
    pub cleverbirds: bool,
    pub rows: SplitCounts,
    pub learners: SplitCounts,
    pub totals: Option<Totals>,
    #[serde(default)]
    pub leaks: Vec<Leak>,
    /// How sound data was read.
    #[serde(default)]
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// The BLAKE3 hash of each prepared split.
    pub hashes: BTreeMap<String, String>,
    /// The name of each data file, keyed by its BLAKE3 hash.
    pub files: BTreeMap<String, String>,
    /// The catalogue entries that the runs used.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub citations: BTreeSet<Citation>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Citation {
    pub title: String,
    pub reference: String,
    pub source: String,
    pub terms: String,
}

impl DataInfo {
    pub fn warn(&mut self, warning: String) {
        add_new(&mut self.warnings, &[warning]);
    }

    /// Adds what was found in one more data set.
    pub fn add_findings(&mut self, leaks: &[Leak], notes: &[String], warnings: &[String]) {
        add_new(&mut self.leaks, leaks);
        add_new(&mut self.notes, notes);
        add_new(&mut self.warnings, warnings);
    }

    /// The notes, after what was repaired.
    pub fn all_notes(&self) -> impl Iterator<Item = String> {
        self.leak_messages(LeakAction::Repaired).chain(self.notes.iter().cloned())
    }

    /// The warnings, after the leaks that were kept.
    pub fn all_warnings(&self) -> impl Iterator<Item = String> {
        self.leak_messages(LeakAction::Kept).chain(self.warnings.iter().cloned())
    }

    fn leak_messages(&self, action: LeakAction) -> impl Iterator<Item = String> {
        self.leaks.iter().filter(move |leak| leak.action == action).map(|leak| leak.message.clone())
    }
}

fn add_new<T: Clone + PartialEq>(list: &mut Vec<T>, items: &[T]) {
    for item in items {
        if !list.contains(item) {
            list.push(item.clone());
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SplitCounts {
    pub train: usize,
    pub val: usize,
    pub test: usize,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct StepTotals {
    pub ran: usize,
    pub cached: usize,
    pub failed: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    #[default]
    Ok,
    Failed,
    Skipped,
    /// Only applies to trials.
    Pruned,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AuditStatus {
    #[serde(rename = "causal")]
    Passed,
    /// The model passed, on data with a leak that the user chose to keep.
    LeakKept,
    Leaks,
    #[default]
    NotApplicable,
}

impl RunStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
            Self::Pruned => "pruned",
        }
    }
}

impl AuditStatus {
    pub fn is_ranked(self) -> bool {
        matches!(self, Self::Passed | Self::LeakKept)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "causal",
            Self::LeakKept => "leak_kept",
            Self::Leaks => "leaks",
            Self::NotApplicable => "not_applicable",
        }
    }

    /// The text shown in reports.
    pub fn label(self) -> &'static str {
        match self {
            Self::Passed => "No leak found",
            Self::LeakKept => "Leak kept in data",
            Self::Leaks => "Leak found",
            Self::NotApplicable => "n/a",
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RunResult {
    pub name: String,
    pub kind: String,
    #[serde(flatten)]
    pub variant: Variant,
    pub status: RunStatus,
    /// Why it failed or was skipped, or how it leaks.
    pub reason: Option<String>,
    pub audit: AuditStatus,
    /// The largest change that the audit saw in a probability that should not have changed.
    pub audit_shift: Option<f32>,
    pub rank: Option<usize>,
    pub trials: Vec<TrialResult>,
    pub selected: Map<String, Value>,
    /// What the trials were drawn from.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub search_space: Map<String, Value>,
    /// The keys of `selected` whose value is on the edge of that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub on_edge: Vec<String>,
    /// The metric of each trial's `val`.
    pub sweep_metric: Option<Metric>,
    pub val: Option<SplitScores>,
    pub test: Option<SplitScores>,
    /// Equal for runs that were scored on the same rows.
    pub test_set: Option<String>,
    #[serde(flatten)]
    pub comparisons: RunComparisons<String>,
    /// The scores of each group of each slice.
    #[serde(default)]
    pub slices: Map<String, Value>,
    /// For each column of `columns.groups`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub gaps: BTreeMap<String, BTreeMap<Metric, Gap>>,
    #[serde(default)]
    pub cost: Cost,
    /// Whether `eval.max_rows` left some test rows unscored.
    pub sample: bool,
    /// `eval.observed`: the share of each held-out history that the model was shown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed: Option<f64>,
    /// For a language model, how its replies were parsed.
    pub replies: Option<llm::ReplyCounts>,
    /// Paths relative to the output folder, for each seed of each fold.
    pub predictions: Vec<String>,
    pub models: Vec<String>,
    /// The model of `refit`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub final_model: Option<String>,
    pub analysis: Option<String>,
    /// A file with the traces of a few test learners. Only the best run has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traces: Option<String>,
    /// A file with the test images that learners got wrong most. Only the best run has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confused_images: Option<String>,
    /// The training curve of the first seed and fold.
    pub curve: Option<Curve>,
    /// The mean wall time of one fit, measured when it was computed.
    pub fit_seconds: Option<f64>,
    /// The versions of Python and PyTorch, for a model that ran on the user's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interpreter: Option<String>,
    /// Every setting that had an effect, by its dotted key.
    pub config: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<RunBasis>,
}

/// Which of the runs of a `vary` this is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Variant {
    /// The name of the run as it was written.
    #[serde(rename = "variant_of", skip_serializing_if = "Option::is_none")]
    pub of: Option<String>,
    #[serde(rename = "varied", default, skip_serializing_if = "Map::is_empty")]
    pub settings: Map<String, Value>,
}

impl RunResult {
    pub fn set_scores(&mut self, Analysis { test_set, rows, scores, .. }: Analysis) {
        (self.test_set, self.test) = (Some(test_set), Some(SplitScores::new(rows, scores)));
    }

    /// Opens the run's analysis at `folder`. Fails unless its scores are those of the run.
    pub fn open_analysis(&self, folder: &Path) -> Result<Analysis> {
        let analysis = Analysis::open(folder)?;
        let agrees = |(&metric, score): (&Metric, &ReplicateStats)| {
            self.test_score(metric).is_some_and(|own| own.values == score.values)
        };
        require!(
            self.test_set.as_ref() == Some(&analysis.test_set)
                && analysis.scores.iter().all(agrees),
            "the analysis of `{}` is not of the scores in its results.json, so it was replaced \
             since; run the experiment, or `cb report` on its own folder, again",
            self.name
        );
        Ok(analysis)
    }

    pub fn is_about_birds(&self) -> bool {
        self.config
            .get("data.format")
            .is_some_and(|format| format == "cleverbirds" || format == "simulated")
    }

    pub fn rotates(&self) -> bool {
        self.config.get("data.rotate").is_some_and(|rotate| rotate == true)
    }

    pub fn test_score(&self, metric: Metric) -> Option<&ReplicateStats> {
        self.test.as_ref()?.metrics.get(&metric)?.as_ref()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TrialResult {
    pub params: Map<String, Value>,
    pub status: RunStatus,
    pub val: Option<f64>,
    /// The number of epochs that a network trained for.
    pub epochs: Option<usize>,
    pub reason: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SplitScores {
    pub rows: usize,
    #[serde(flatten)]
    pub metrics: BTreeMap<Metric, Option<ReplicateStats>>,
}

impl SplitScores {
    /// Undefined metrics are listed as `None`, except those for classifiers, which are omitted.
    pub fn new(rows: usize, mut defined: BTreeMap<Metric, ReplicateStats>) -> Self {
        let metrics = Metric::ALL.into_iter().map(|metric| (metric, defined.remove(&metric)));
        let listed =
            metrics.filter(|(metric, value)| value.is_some() || !metric.is_for_classifiers());
        Self { rows, metrics: listed.collect() }
    }
}
