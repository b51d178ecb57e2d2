//! The contents of `benchmark.json`.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::benchmark::{Benchmark, Column};
use super::results::{Results, read_versioned};
use crate::eval::Metric;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    experiment: String,
    /// Mean ranks are by the first.
    #[serde(default)]
    metrics: Vec<Metric>,
    pub datasets: Vec<ManifestDataset>,
    runs: Vec<ManifestRun>,
}

#[derive(Serialize, Deserialize)]
pub struct ManifestDataset {
    pub name: String,
    pub folder: String,
    /// Why no run could start on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct ManifestRun {
    name: String,
    mean_rank: Option<f64>,
    /// The number of data sets that `mean_rank` is over.
    #[serde(default)]
    ranked_on: usize,
}

impl Manifest {
    pub const FILE: &str = "benchmark.json";

    pub(super) fn new(benchmark: &Benchmark) -> Self {
        let dataset = |Column { name, folder, results }: &Column| ManifestDataset {
            name: name.clone(),
            folder: folder.clone(),
            error: results.error.clone(),
        };
        let run = |name: &str| {
            let rank = benchmark.mean_rank(name);
            ManifestRun {
                name: name.into(),
                mean_rank: rank.map(|rank| rank.mean),
                ranked_on: rank.map_or(0, |rank| rank.datasets),
            }
        };
        Self {
            format: FORMAT,
            experiment: benchmark.name.clone(),
            metrics: benchmark.metrics(),
            datasets: benchmark.columns.iter().map(dataset).collect(),
            runs: benchmark.run_names().into_iter().map(run).collect(),
        }
    }

    pub(super) fn read(folder: &Path) -> Result<Self> {
        read_versioned(&folder.join(Self::FILE), FORMAT)
    }

    /// `None` unless `folder` is the output of a benchmark.
    pub fn find(folder: &Path) -> Result<Option<Self>> {
        // Either file may be the user's own.
        let is_benchmark = folder.join(Self::FILE).is_file() && Results::read(folder).is_err();
        is_benchmark.then(|| Self::read(folder)).transpose()
    }
}
