//! Computes a prediction's metrics, and writes the prediction file for users.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::data::write_predictions;
use crate::dataset::{Column, Prediction, Split};
use crate::engine::{Artifact, Input, Job, Step, fingerprint};
use crate::error::require;
use crate::eval::{self, Estimate, Metric, RowSelection};
use crate::json;

const PREDICTIONS: &str = "predictions.parquet";
const SCORES: &str = "scores.json";

#[derive(Serialize, Deserialize)]
pub struct Score {
    pub split: Input,
    pub prediction: Input,
    pub selection: RowSelection,
    /// Each row's number in its source. The prediction file is written only with these.
    pub source_rows: Option<Input>,
}

/// The number of rows scored, and the metrics that are defined on them.
#[derive(Serialize, Deserialize)]
pub struct Scores {
    pub rows: usize,
    pub metrics: BTreeMap<Metric, f64>,
}

pub struct Scored {
    pub scores: Scores,
    /// For [`Scores::estimates`].
    pub folder: Input,
}

impl Scored {
    pub fn prediction_file(&self) -> PathBuf {
        self.folder.join(PREDICTIONS)
    }
}

impl Scores {
    /// The metrics with each learner's influence.
    pub fn estimates(folder: &Path) -> Result<BTreeMap<Metric, Estimate>> {
        let estimate = |(metric, value): (Metric, f64)| {
            let influence = Column::open(&folder.join(metric.name()))?.to_vec();
            Ok((metric, Estimate { value, influence }))
        };
        json::read::<Self>(&folder.join(SCORES))?.metrics.into_iter().map(estimate).collect()
    }
}

impl Step for Score {
    const KIND: &str = "score";
    type Output = Scored;

    fn code(&self) -> Vec<&'static str> {
        vec![fingerprint(module_path!())]
    }

    fn run(&self, job: &Job) -> Result<()> {
        let split = Split::open(&self.split)?;
        let prediction = Prediction::open(&self.prediction, &split)?;
        let rows = self.selection.rows(&split);
        require!(
            !rows.is_empty(),
            "eval.skip_first = {} leaves no rows to score",
            self.selection.skip_first
        );
        let mut metrics = BTreeMap::new();
        for (metric, Estimate { value, influence }) in eval::score(&split, &prediction, &rows) {
            Column::save(&influence, &job.out.join(metric.name()))?;
            metrics.insert(metric, value);
        }
        if let Some(source_rows) = &self.source_rows {
            let file = job.out.join(PREDICTIONS);
            write_predictions(&self.split, source_rows, &prediction, &rows, &file)?;
        }
        json::write(&job.out.join(SCORES), &Scores { rows: rows.len(), metrics })
    }

    fn output(&self, artifact: Artifact) -> Result<Self::Output> {
        let folder = artifact.as_input();
        Ok(Scored { scores: json::read(&folder.join(SCORES))?, folder })
    }
}
