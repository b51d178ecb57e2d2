//! How runs and trials ended.

use std::sync::Arc;

use serde_json::{Map, Value};

use crate::engine::{Input, StepError};
use crate::eval::Metric;
use crate::eval::audit::AuditOutcome;
use crate::experiment::Config;
use crate::pipeline::data::Dataset;
use crate::pipeline::model::{Evaluation, Predicted};
use crate::steps::score::Scored;

pub struct RunOutcome {
    pub state: RunState,
    /// Empty unless the run is a sweep.
    pub trials: Vec<TrialRun>,
    /// An index into `trials`.
    pub winner: Option<usize>,
}

pub enum RunState {
    Skipped { reason: String },
    Failed(StepError),
    Finished(Box<FinishedRun>),
}

pub struct FinishedRun {
    /// In a sweep, the winner's.
    pub config: Config,
    /// Never empty.
    pub replicates: Vec<Replicate>,
    /// The data set whose test split has all the scored rows.
    pub scored: Arc<Dataset>,
    pub analysis: Input,
    /// The model of `refit`. The scores do not depend on whether it could be fitted.
    pub refitted: Option<Result<Evaluation, StepError>>,
}

/// A run's model for one fold and one seed.
pub struct Replicate {
    pub fold: Option<u16>,
    pub seed: u64,
    pub evaluation: Evaluation,
    pub test: Predicted,
    pub test_scores: Scored,
}

pub struct TrialRun {
    /// `None` if the trial could not be suggested, or its values make no valid config.
    pub config: Option<Config>,
    pub params: Map<String, Value>,
    pub result: Result<TrialScore, StepError>,
}

pub struct TrialScore {
    /// The mean over the folds, if that is defined; for a pruned trial, at its last rung.
    pub val: Option<f64>,
    pub pruned: bool,
    /// The most epochs that a network trained on any fold.
    pub epochs: Option<usize>,
    pub audits: Vec<AuditOutcome>,
}

impl RunOutcome {
    pub fn finished(&self) -> Option<&FinishedRun> {
        if let RunState::Finished(run) = &self.state { Some(run) } else { None }
    }

    /// The errors of its trials, and then its own or its refit's.
    pub fn errors(&self) -> impl Iterator<Item = &StepError> {
        let own = match &self.state {
            RunState::Skipped { .. } => None,
            RunState::Failed(error) => Some(error),
            RunState::Finished(run) => run.refitted.as_ref().and_then(|it| it.as_ref().err()),
        };
        self.trials.iter().filter_map(|trial| trial.result.as_ref().err()).chain(own)
    }
}

impl FinishedRun {
    /// The first fold's data.
    pub fn dataset(&self) -> &Dataset {
        &self.replicates[0].evaluation.dataset
    }
}

impl TrialRun {
    /// The value that the sweep maximises, if the trial ran to its end.
    pub fn objective(&self, metric: Metric) -> Option<f64> {
        let finished = self.result.as_ref().ok().filter(|score| !score.pruned)?;
        Some(metric.objective(finished.val?))
    }
}
