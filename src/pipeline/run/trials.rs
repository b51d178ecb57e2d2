//! Runs a sweep's trials, on the first seed and on validation rows only.

use anyhow::Result;
use serde_json::Map;

use super::outcome::{TrialRun, TrialScore};
use super::tracking::TaskTracker;
use crate::engine::{StepError, fan_out};
use crate::experiment::{Config, Run, SweepPlan, Trial};
use crate::models::FitMethod;
use crate::pipeline::model::{Evaluation, Models, Task, TrainingStage};
use crate::pipeline::parallel::try_fan_out;
use crate::steps::fit::ResumePoint;
use crate::sweep::{Inconclusive, Study, TrialOutcome};
use crate::track::Tracker;

pub struct SweepRunner<'a> {
    models: &'a Models<'a>,
    tracker: Option<&'a Tracker>,
    run: &'a Run,
    plan: &'a SweepPlan,
    study: Study,
}

/// One trial on one fold.
struct TrialFold<'a> {
    index: usize,
    task: Task<'a>,
    tracker: TaskTracker<'a>,
}

impl<'a> SweepRunner<'a> {
    pub fn new(
        models: &'a Models<'a>,
        tracker: Option<&'a Tracker>,
        run: &'a Run,
        plan: &'a SweepPlan,
    ) -> Self {
        let points = plan.initial_trials.iter().map(|trial| trial.point.clone());
        Self { models, tracker, run, plan, study: Study::new(plan.max_trials, points.collect()) }
    }

    /// The trials in order. There are fewer than the maximum if the search space runs out.
    pub fn run(&self) -> Vec<TrialRun> {
        let trials = fan_out(&Vec::from_iter(0..self.plan.max_trials), |&index| {
            let trial = self.suggest(index).transpose().map(|trial| self.run_trial(index, trial));
            let outcome = trial.as_ref().map_or(TrialOutcome::Failed, |trial| self.outcome(trial));
            self.study.finish(index, outcome);
            trial
        });
        trials.into_iter().flatten().collect()
    }

    /// `None` if the search space has run out.
    fn suggest(&self, index: usize) -> Result<Option<Trial>> {
        if let Some(trial) = self.plan.initial_trials.get(index) {
            return Ok(Some(trial.clone()));
        }
        let point = self.study.suggest(index, &self.plan.sampler).map_err(cancelled)?;
        point.map(|point| self.plan.trial(point)).transpose()
    }

    fn outcome(&self, trial: &TrialRun) -> TrialOutcome {
        match (&trial.result, trial.objective(self.plan.metric)) {
            (_, Some(objective)) => TrialOutcome::Finished(objective),
            (Err(error), _) if error.is_inconclusive() => TrialOutcome::Inconclusive,
            (Ok(score), _) if score.pruned => TrialOutcome::Pruned,
            _ => TrialOutcome::Failed,
        }
    }

    fn run_trial(&self, index: usize, trial: Result<Trial>) -> TrialRun {
        match trial {
            Ok(Trial { config, params, .. }) => {
                let result = self.score_trial(index, &config).map_err(StepError::from);
                TrialRun { config: Some(config), params, result }
            }
            Err(error) => TrialRun { config: None, params: Map::new(), result: Err(error.into()) },
        }
    }

    fn score_trial(&self, trial: usize, config: &Config) -> Result<TrialScore> {
        if let Some(reason) = self.models.incompatibility(config)? {
            return Err(StepError::Failed(reason.into()).into());
        }
        let on_fold = |(index, fold)| {
            let task = Task::new(self.run, config, fold, config.seeds[0]);
            let task = Task { trial: Some(trial), ..task };
            TrialFold { index, task, tracker: TaskTracker::new(self.tracker, self.models, &task) }
        };
        let folds = Vec::from_iter(config.data.chosen_folds().into_iter().enumerate().map(on_fold));
        let (models, pruned) = self
            .run_rungs(trial, config, &folds)
            .inspect_err(|error| folds.iter().for_each(|fold| fold.tracker.fail(error)))?;
        for (fold, model) in folds.iter().zip(&models) {
            fold.tracker.finish(model, None, pruned);
        }
        Ok(TrialScore {
            val: self.mean_score(&models),
            pruned,
            epochs: models
                .iter()
                .filter(|_| config.needs.method == FitMethod::Network)
                .filter_map(|fold| Some(fold.model.curve()?.val_loss.len()))
                .max(),
            audits: models.iter().filter_map(|model| model.audit.clone()).collect(),
        })
    }

    /// Trains to each rung of successive halving in turn, and then to the end. Returns each fold's
    /// last model, and whether the trial was pruned.
    fn run_rungs(
        &self,
        trial: usize,
        config: &Config,
        folds: &[TrialFold],
    ) -> Result<(Vec<Evaluation>, bool)> {
        let mut models = Vec::new();
        if let Some(halving) = self.plan.halving {
            for rung in halving.rungs(config.train.epochs.0) {
                models = self.train(folds, Some(rung), &models)?;
                let Some(score) = self.mean_score(&models) else { break };
                let objective = self.plan.metric.objective(score);
                if !self.study.should_promote(trial, objective, halving).map_err(cancelled)? {
                    return Ok((models, true));
                }
            }
        }
        Ok((self.train(folds, None, &models)?, false))
    }

    /// Trains every fold, resuming from its `paused` model if there is one.
    fn train(
        &self,
        folds: &[TrialFold],
        pause_after: Option<usize>,
        paused: &[Evaluation],
    ) -> Result<Vec<Evaluation>> {
        try_fan_out(folds, |TrialFold { index, task, tracker }| {
            let task = Task { listener: &|event| tracker.handle_event(event), ..*task };
            let resume_from = paused.get(*index).and_then(|fold| ResumePoint::after(&fold.model));
            self.models.validate(&task, TrainingStage { pause_after, resume_from })
        })
    }

    /// The mean of the sweep's metric over the folds, if it is defined on all of them.
    fn mean_score(&self, folds: &[Evaluation]) -> Option<f64> {
        let score = |fold: &Evaluation| fold.val.as_ref()?.metrics.get(&self.plan.metric).copied();
        Some(folds.iter().map(score).sum::<Option<f64>>()? / folds.len() as f64)
    }
}

fn cancelled(_: Inconclusive) -> StepError {
    StepError::Cancelled
}
