//! Executes each run: its trials on the first seed, then the winner on every seed and fold.

use anyhow::Result;

use super::analysis::analyse;
use super::outcome::{FinishedRun, Replicate, RunOutcome, RunState, TrialRun};
use super::tracking::TaskTracker;
use super::trials::SweepRunner;
use crate::engine::{StepError, fan_out};
use crate::experiment::{Config, Experiment, Plan, Run, SweepPlan};
use crate::pipeline::model::{Models, Task, TrainingStage};
use crate::pipeline::parallel::try_fan_out;
use crate::sweep;
use crate::track::Tracker;

pub struct Runner<'a> {
    pub models: &'a Models<'a>,
    pub tracker: Option<&'a Tracker>,
}

impl Runner<'_> {
    /// One outcome for each of the experiment's runs.
    pub fn execute(&self, experiment: &Experiment) -> Vec<RunOutcome> {
        fan_out(&experiment.runs, |run| {
            let (mut trials, mut winner) = (Vec::new(), None);
            let mut execute = || match &run.plan {
                Plan::Skipped(reason) => Ok(RunState::Skipped { reason: reason.clone() }),
                Plan::Single(config) => self.run_replicates(run, config),
                Plan::Sweep(sweep) => {
                    if let Some(reason) = self.sweep_incompatibility(sweep)? {
                        return Ok(RunState::Skipped { reason: reason.into() });
                    }
                    trials = SweepRunner::new(self.models, self.tracker, run, sweep).run();
                    let (index, config) = choose_winner(&trials, &run.name, sweep)?;
                    winner = Some(index);
                    self.run_replicates(run, config)
                }
            };
            let state = execute().unwrap_or_else(|error| RunState::Failed(error.into()));
            RunOutcome { state, trials, winner }
        })
    }

    fn run_replicates(&self, run: &Run, config: &Config) -> Result<RunState> {
        if let Some(reason) = self.models.incompatibility(config)? {
            return Ok(RunState::Skipped { reason: reason.into() });
        }
        let on_fold =
            |fold| config.seeds.iter().map(move |&seed| Task::new(run, config, fold, seed));
        let tasks = Vec::from_iter(config.data.chosen_folds().into_iter().flat_map(on_fold));
        let replicates = try_fan_out(&tasks, |task| {
            let tracker = TaskTracker::new(self.tracker, self.models, task);
            self.run_replicate(task, &tracker).inspect_err(|error| tracker.fail(error))
        })?;
        let scored = self.models.datasets.scored(&config.data)?;
        let engine = self.models.context().engine;
        let analysis = analyse(engine, config, &scored, &replicates, &config.eval, &run.label)?;
        let refit = || self.models.refit(&tasks[0], &replicates[0].evaluation.model);
        let refitted =
            (run.refit && config.saved.is_none()).then(|| refit().map_err(StepError::from));
        let config = config.clone();
        Ok(RunState::Finished(
            FinishedRun { config, replicates, scored, analysis, refitted }.into(),
        ))
    }

    fn run_replicate(&self, task: &Task, tracker: &TaskTracker) -> Result<Replicate> {
        let task = Task { listener: &|event| tracker.handle_event(event), ..*task };
        let mut evaluation = self.models.validate(&task, TrainingStage::default())?;
        let (test, test_scores) = self.models.test(&task, &mut evaluation)?;
        tracker.finish(&evaluation, Some(&test_scores.scores), false);
        Ok(Replicate { fold: task.fold, seed: task.seed, evaluation, test, test_scores })
    }

    /// Why none of a sweep's initial trials can run on its data, if none can.
    fn sweep_incompatibility(&self, sweep: &SweepPlan) -> Result<Option<&'static str>> {
        let trials = sweep.initial_trials.iter();
        let reasons = trials.map(|trial| self.models.incompatibility(&trial.config));
        Ok(reasons.collect::<Result<Option<Vec<_>>>>()?.map(|reasons| reasons[0]))
    }
}

/// The best trial's index and config.
fn choose_winner<'a>(
    trials: &'a [TrialRun],
    run: &str,
    plan: &SweepPlan,
) -> Result<(usize, &'a Config)> {
    let errors = || trials.iter().filter_map(|trial| trial.result.as_ref().err());
    // A winner among only some of the trials would depend on which ones were scheduled first.
    if let Some(error) = errors().find(|error| StepError::is_inconclusive(error)) {
        return Err(error.clone().into());
    }
    let winner = sweep::winner(trials.iter().map(|trial| trial.objective(plan.metric)));
    let winner = winner.and_then(|index| Some((index, trials[index].config.as_ref()?)));
    winner.ok_or_else(|| match errors().next() {
        Some(error) => error.clone().into(),
        None => plan.metric_source.error(format!(
            "`{}` is undefined for every trial of {run}, so none can be chosen",
            plan.metric.name()
        )),
    })
}
