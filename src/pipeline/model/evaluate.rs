//! Runs the steps that evaluate a trained model: predict, audit and score.

use anyhow::Result;

use crate::config::{Count, Fraction};
use crate::data::SplitName;
use crate::dataset::Texts;
use crate::engine::{Engine, Input, JobOptions, Step, Usage};
use crate::eval::RowSelection;
use crate::eval::audit::AuditOutcome;
use crate::eval::trace::{ClassTrace, Trace, TraceRequest};
use crate::json;
use crate::llm::ReplyCounts;
use crate::models::saved::TrainedModel;
use crate::pipeline::data::{Dataset, InputBuilder};
use crate::steps::audit::AuditModel;
use crate::steps::evaluate::PredictAndAudit;
use crate::steps::inputs::SplitInputs;
use crate::steps::predict::Predict;
use crate::steps::score::{Score, Scored};
use crate::steps::trace::{TraceClass, TraceLearners};

/// A trained model on a data set.
#[derive(Clone, Copy)]
pub struct ModelOnData<'a> {
    pub engine: &'a Engine,
    pub model: &'a TrainedModel,
    pub dataset: &'a Dataset,
    /// `eval.observed`
    pub observed: Option<Fraction>,
    /// `eval.history`
    pub window: Option<Count>,
    pub options: JobOptions<'a>,
}

impl ModelOnData<'_> {
    pub fn inputs(&self, split: SplitName) -> Result<SplitInputs> {
        let Self { engine, model, dataset, observed, .. } = *self;
        let (needs, target_stats) = (model.spec.build()?.needs(), model.target_stats.clone());
        InputBuilder { engine, dataset, needs, target_stats }.build_observed(split, observed)
    }

    pub fn run<S: Step>(
        &self,
        split: SplitName,
        step: impl FnOnce(TrainedModel, SplitInputs) -> S,
    ) -> Result<S::Output> {
        let mut model = self.model.clone();
        model.spec = model.spec.with_window(self.window);
        let step = step(model, self.inputs(split)?);
        let subject = &format!("{}, {split}", self.options.subject);
        self.engine.run_with(&step, JobOptions { subject, ..self.options })
    }

    /// Traces what the model expects of some of the test learners.
    pub fn trace(&self, learners: Vec<String>, request: TraceRequest) -> Result<Vec<Trace>> {
        let step = |model, rows| TraceLearners { model, rows, request, learners };
        let mut traces = self.run(SplitName::Test, step)?;
        for trace in &mut traces {
            trace.names = self.display_names(&trace.concepts)?;
        }
        Ok(traces)
    }

    pub fn trace_class(&self, request: TraceRequest) -> Result<ClassTrace> {
        let class = self.run(SplitName::Test, |model, rows| TraceClass { model, rows, request })?;
        Ok(ClassTrace { names: self.display_names(&class.concepts)?, ..class })
    }

    fn display_names(&self, concepts: &[String]) -> Result<Texts> {
        let mut names: Texts = json::read(&self.dataset.splits.display_names())?;
        Ok(concepts.iter().filter_map(|id| names.remove_entry(id)).collect())
    }
}

pub struct Predicted {
    pub prediction: Input,
    /// How an LLM's replies were parsed.
    pub replies: Option<ReplyCounts>,
    /// `None` if another machine did the work.
    pub cpu_seconds: Option<f64>,
}

impl From<(Input, Usage)> for Predicted {
    fn from((prediction, usage): (Input, Usage)) -> Self {
        Self { prediction, replies: None, cpu_seconds: Some(usage.cpu_seconds) }
    }
}

/// A way of predicting a split, and of auditing that. A step that both need runs only once.
pub trait Evaluate {
    fn predict(&self, on: ModelOnData, split: SplitName) -> Result<Predicted>;

    /// Audits the prediction of each row from all the rows before it.
    fn audit_one_step(&self, on: ModelOnData, split: SplitName) -> Result<AuditOutcome>;

    /// Under `eval.observed`, this also checks that no hidden answer is read.
    fn audit(&self, on: ModelOnData, split: SplitName) -> Result<AuditOutcome> {
        let outcome = self.audit_one_step(ModelOnData { observed: None, ..on }, split)?;
        if on.observed.is_none() {
            return Ok(outcome);
        }
        Ok(outcome.merge(on.run(split, |model, rows| AuditModel {
            model,
            rows,
            prediction: None,
        })?))
    }
}

/// With a step for each, so that a new audit repeats no prediction.
pub struct InWorker;

impl Evaluate for InWorker {
    fn predict(&self, on: ModelOnData, split: SplitName) -> Result<Predicted> {
        on.run(split, |model, rows| Predict { model, rows }).map(Predicted::from)
    }

    fn audit_one_step(&self, on: ModelOnData, split: SplitName) -> Result<AuditOutcome> {
        let prediction = Some(self.predict(on, split)?.prediction);
        on.run(split, |model, rows| AuditModel { model, rows, prediction })
    }
}

/// With one step for both, so that Python starts once.
pub struct InPython;

impl Evaluate for InPython {
    fn predict(&self, on: ModelOnData, split: SplitName) -> Result<Predicted> {
        if on.observed.is_some() {
            return InWorker.predict(on, split);
        }
        let (prediction, _) = on.run(split, |model, rows| PredictAndAudit { model, rows })?;
        Ok(prediction.into())
    }

    fn audit_one_step(&self, on: ModelOnData, split: SplitName) -> Result<AuditOutcome> {
        let (_, outcome) = on.run(split, |model, rows| PredictAndAudit { model, rows })?;
        Ok(outcome)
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
) -> Result<Scored> {
    let step = Score {
        split: dataset.split(split),
        prediction: prediction.clone(),
        selection: selection.clone(),
        source_rows: (split == SplitName::Test).then(|| dataset.splits.source_rows()),
    };
    engine.run(&step, &format!("{label}, {split}"))
}
