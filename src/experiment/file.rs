//! The structure of an experiment file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::config::Layer;
use super::report::ReportSection;
use super::search::SweepEntry;
use crate::config::OneOrMany;

type RawLayer = Option<Map<String, Value>>;

/// A comparison of models. Paths are relative to the file that holds them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "cb experiment")]
#[expect(dead_code, reason = "layers are read from the `Document`, which has line numbers")]
pub struct ExperimentFile {
    /// Names the report and its folder; the file's name unless set.
    pub name: Option<String>,
    /// A YAML or TOML file of settings for every run.
    base: Option<PathBuf>,
    /// The name of a run that the report compares every other with.
    pub baseline: Option<String>,
    /// Each run is repeated with each of these seeds; `[0]` unless set.
    seeds: Option<OneOrMany<u32>>,
    /// Settings for every run, overriding those of `base` and of the run's `config`.
    #[schemars(with = "Option<Layer>")]
    set: RawLayer,
    /// Names from the catalogue. Each is short for a `[[dataset]]` with that `name` and
    /// `data.dataset`.
    datasets: Option<Vec<String>>,
    /// The data sets that every run is made on.
    #[serde(default)]
    dataset: Vec<DatasetEntry>,
    /// For each dotted key a list of values. Every run is made with each, and all are reported.
    vary: Option<Map<String, Value>>,
    /// How many trials every run gets in its kind's search space. The first has its defaults.
    pub tune: Option<u16>,
    /// After scoring, fit each run's chosen settings on all rows, into `models/<run>/final`.
    pub refit: Option<bool>,
    /// What the report shows.
    report: Option<ReportSection>,
    /// The rows of the table.
    #[serde(default)]
    pub run: Vec<RunEntry>,
    /// Settings for every run that apply with `--profile NAME`.
    #[serde(default)]
    pub profile: BTreeMap<String, Overlay>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "layers are read from the `Document`, which has line numbers")]
struct DatasetEntry {
    /// Names the data set's column and its folder.
    name: String,
    /// Settings for every run on this data set.
    #[schemars(with = "Option<Layer>")]
    set: RawLayer,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "layers are read from the `Document`, which has line numbers")]
pub struct RunEntry {
    /// The row's name; the model's kind unless set.
    pub name: Option<String>,
    /// A YAML or TOML file of settings for this run.
    config: Option<PathBuf>,
    /// Settings for this run.
    #[schemars(with = "Option<Layer>")]
    set: RawLayer,
    /// Settings for this run on one data set, as `dataset.NAME.set`.
    #[serde(default)]
    dataset: BTreeMap<String, Overlay>,
    /// Settings for this run that apply with `--profile NAME`.
    #[serde(default)]
    pub profile: BTreeMap<String, Overlay>,
    /// The run is skipped unless one of these profiles is chosen.
    pub profiles: Option<OneOrMany<String>>,
    /// Settings to try. Validation picks the winner.
    pub sweep: Option<SweepEntry>,
    /// As the file's `vary`, which it adds to.
    vary: Option<Map<String, Value>>,
    /// In place of the file's `tune`; 0 for no tuning.
    pub tune: Option<u16>,
    /// In place of the file's `refit`.
    pub refit: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "layers are read from the `Document`, which has line numbers")]
pub struct Overlay {
    #[schemars(with = "Option<Layer>")]
    set: RawLayer,
}
