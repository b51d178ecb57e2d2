//! Runs the steps that evaluate a trained model: predict, audit and score.

use anyhow::Result;

use super::trained::TrainedModel;
use crate::data::SplitName;
use crate::engine::{Artifact, Engine, Input, JobOptions};
use crate::eval::RowSelection;
use crate::eval::audit::AuditOutcome;
use crate::json;
use crate::pipeline::data::Dataset;
use crate::steps::audit::{self, AuditModel};
use crate::steps::predict::Predict;
use crate::steps::score::Score;

/// A trained model on a data set.
pub struct Evaluator<'a> {
    pub engine: &'a Engine,
    pub trained: &'a TrainedModel,
    pub dataset: &'a Dataset,
    pub options: JobOptions<'a>,
}

impl Evaluator<'_> {
    pub fn predict(&self, split: SplitName) -> Result<Input> {
        let Self { engine, trained, dataset, options } = *self;
        let rows = trained.inputs(engine, dataset).build(split)?;
        let step = Predict { model: trained.model.clone(), rows };
        let subject = &format!("{}, {split}", options.subject);
        Ok(engine.run_with(&step, JobOptions { subject, ..options })?.as_input())
    }

    /// Audits the model on one split, given its prediction for those rows if there is one.
    pub fn audit(&self, split: SplitName, prediction: Option<Input>) -> Result<AuditOutcome> {
        let Self { engine, trained, dataset, options } = *self;
        let rows = trained.inputs(engine, dataset).build(split)?;
        let step = AuditModel { model: trained.model.clone(), rows, prediction };
        let subject = &format!("{}, {split}", options.subject);
        json::read(
            &engine.run_with(&step, JobOptions { subject, ..options })?.path(audit::OUTCOME_FILE),
        )
    }
}

/// Scores a prediction for one split of `dataset`, on the selected rows.
pub fn score(
    engine: &Engine,
    dataset: &Dataset,
    split: SplitName,
    prediction: &Input,
    selection: &RowSelection,
    label: &str,
) -> Result<Artifact> {
    let step = Score {
        split: dataset.split(split),
        prediction: prediction.clone(),
        selection: selection.clone(),
        source_rows: (split == SplitName::Test).then(|| dataset.source_rows()),
    };
    Ok(engine.run(&step, &format!("{label}, {split}"))?)
}
