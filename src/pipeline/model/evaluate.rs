//! Runs the steps that evaluate a trained model: predict, audit and score.

use anyhow::Result;

use super::trained::TrainedModel;
use crate::config::Fraction;
use crate::data::SplitName;
use crate::engine::{Artifact, Engine, Input, JobOptions, Step};
use crate::eval::RowSelection;
use crate::eval::audit::AuditOutcome;
use crate::eval::trace::{Trace, TraceRequest};
use crate::json;
use crate::pipeline::data::Dataset;
use crate::steps::audit::{self, AuditModel};
use crate::steps::evaluate::{PREDICTION_DIR, PredictAndAudit};
use crate::steps::inputs::{FittedModel, SplitInputs};
use crate::steps::predict::Predict;
use crate::steps::score::Score;
use crate::steps::trace::{TRACES, TraceLearners};

/// A trained model on a data set.
#[derive(Clone, Copy)]
pub struct Evaluator<'a> {
    pub engine: &'a Engine,
    pub trained: &'a TrainedModel,
    pub dataset: &'a Dataset,
    /// `eval.observed`
    pub observed: Option<Fraction>,
    pub options: JobOptions<'a>,
}

impl Evaluator<'_> {
    pub fn predict(&self, split: SplitName) -> Result<Input> {
        Ok(self.run(split, |model, rows| Predict { model, rows })?.as_input())
    }

    /// Like [`Self::predict`], for rows that [`Self::audit`] may follow on.
    pub fn predict_before_audit(&self, split: SplitName) -> Result<Input> {
        if !self.starts_slowly() || self.observed.is_some() {
            return self.predict(split);
        }
        Ok(self.run(split, |model, rows| PredictAndAudit { model, rows })?.part(PREDICTION_DIR))
    }

    /// Audits the model on one split, given its prediction for those rows if there is one.
    pub fn audit(&self, split: SplitName, prediction: Option<Input>) -> Result<AuditOutcome> {
        if self.observed.is_some() {
            let one_step = Self { observed: None, ..*self };
            let prediction =
                prediction.map(|_| one_step.predict_before_audit(split)).transpose()?;
            let outcome = one_step.audit(split, prediction)?;
            let hidden =
                self.run(split, |model, rows| AuditModel { model, rows, prediction: None })?;
            return Ok(outcome.merge(json::read(&hidden.path(audit::OUTCOME_FILE))?));
        }
        let artifact = match self.starts_slowly() {
            true => self.run(split, |model, rows| PredictAndAudit { model, rows }),
            false => self.run(split, |model, rows| AuditModel { model, rows, prediction }),
        };
        json::read(&artifact?.path(audit::OUTCOME_FILE))
    }

    /// Traces what the model expects of some of the test learners.
    pub fn trace(&self, request: TraceRequest) -> Result<Vec<Trace>> {
        let artifact =
            self.run(SplitName::Test, |model, rows| TraceLearners { model, rows, request })?;
        json::read(&artifact.path(TRACES))
    }

    pub fn inputs(&self, split: SplitName) -> Result<SplitInputs> {
        self.trained.inputs(self.engine, self.dataset).build_observed(split, self.observed)
    }

    fn starts_slowly(&self) -> bool {
        self.trained.model.interpreter.is_some()
    }

    fn run<S: Step>(
        &self,
        split: SplitName,
        step: impl FnOnce(FittedModel, SplitInputs) -> S,
    ) -> Result<Artifact> {
        let Self { engine, trained, options, .. } = *self;
        let step = step(trained.model.clone(), self.inputs(split)?);
        let subject = &format!("{}, {split}", options.subject);
        Ok(engine.run_with(&step, JobOptions { subject, ..options })?)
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
