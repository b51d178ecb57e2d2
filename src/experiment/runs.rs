//! An experiment's runs on one data set.

use std::sync::Arc;

use anyhow::Result;

use super::config::Config;
use super::outline::{DatasetOutline, Outline};
use super::search::SweepPlan;
use crate::data::DataConfig;
use crate::engine::StepError;
use crate::report::{ReportSettings, Variant};

/// The runs on one data set. A file that lists several data sets, a benchmark, gives one for each.
pub struct Experiment {
    pub name: String,
    pub outline: Arc<Outline>,
    pub baseline: Option<String>,
    pub report: ReportSettings,
    /// `None` unless it is part of a benchmark.
    pub dataset: Option<BenchmarkDataset>,
    pub runs: Vec<Run>,
}

pub struct BenchmarkDataset {
    pub name: String,
    /// A folder name for it, unique in the benchmark.
    pub slug: String,
    /// What is wrong with its `data` section, such as a missing file.
    pub error: Option<StepError>,
}

pub struct Run {
    pub name: String,
    /// Its name in progress lines and event logs. In a benchmark, that includes the data set.
    pub label: String,
    /// A folder name for it, unique in the experiment.
    pub slug: String,
    pub kind: String,
    pub variant: Variant,
    pub refit: bool,
    pub plan: Plan,
}

pub enum Plan {
    /// With the reason.
    Skipped(String),
    Single(Box<Config>),
    Sweep(Box<SweepPlan>),
}

impl Run {
    /// Its config, or that of each of its initial trials.
    pub fn configs(&self) -> impl Iterator<Item = &Config> {
        let configs = match &self.plan {
            Plan::Skipped(_) => Vec::new(),
            Plan::Single(config) => vec![&**config],
            Plan::Sweep(sweep) => sweep.initial_trials.iter().map(|trial| &trial.config).collect(),
        };
        configs.into_iter()
    }
}

impl Experiment {
    /// Its name, with the data set's in a benchmark.
    pub fn title(&self) -> String {
        let with_dataset = |dataset| format!("{} on {dataset}", self.name);
        self.dataset_name().map_or_else(|| self.name.clone(), with_dataset)
    }

    pub fn dataset_name(&self) -> Option<&str> {
        Some(&self.dataset.as_ref()?.name)
    }

    /// Its part of the outline, which also has the runs that were not selected.
    pub fn own_outline(&self) -> &DatasetOutline {
        let mut datasets = self.outline.datasets.iter();
        datasets.find(|it| it.name.as_deref() == self.dataset_name()).expect("the outline has all")
    }

    /// Fails with the error in its `data` section, which loading a benchmark defers.
    pub fn require_valid_data(&self) -> Result<()> {
        let error = self.dataset.as_ref().and_then(|dataset| dataset.error.clone());
        error.map_or(Ok(()), |error| Err(error.into()))
    }

    /// The config of every run that is not skipped, and of every initial trial.
    pub fn configs(&self) -> impl Iterator<Item = &Config> {
        self.runs.iter().flat_map(Run::configs)
    }

    /// Each distinct data set, with each of its folds.
    pub fn data_folds(&self) -> Vec<(&DataConfig, Option<u16>)> {
        let mut distinct: Vec<&DataConfig> = Vec::new();
        for Config { data, .. } in self.configs() {
            if !distinct.contains(&data) {
                distinct.push(data);
            }
        }
        distinct
            .into_iter()
            .flat_map(|data| data.chosen_folds().into_iter().map(move |fold| (data, fold)))
            .collect()
    }
}
