//! Runs a sweep's trials, on the first seed and on validation rows alone.

use anyhow::Result;
use serde_json::{Map, Value};

use super::chain::Pipeline;
use super::execute::all_of;
use super::task::{Stage, Task, Validated};
use crate::engine::{StepError, fan_out};
use crate::eval::audit::AuditOutcome;
use crate::experiment::Config;
use crate::experiment::{Search, Trial};
use crate::sweep::{Inconclusive, Study, TrialOutcome};

pub struct Tried {
    /// `None` if it could not be proposed, or its values make no valid config.
    pub config: Option<Config>,
    pub params: Map<String, Value>,
    pub outcome: Result<Scored, StepError>,
}

pub struct Scored {
    /// The mean over the folds, where that is defined; for a pruned trial, at its last rung.
    pub val: Option<f64>,
    pub pruned: bool,
    /// The most epochs that a network trained on any fold.
    pub epochs: Option<usize>,
    pub findings: Vec<AuditOutcome>,
}

impl Tried {
    /// What it competes with, if it finished.
    pub fn objective(&self, search: &Search) -> Option<f64> {
        let finished = self.outcome.as_ref().ok().filter(|scored| !scored.pruned)?;
        Some(search.metric.objective(finished.val?))
    }
}

impl Pipeline<'_> {
    /// The trials in order. They are fewer than asked for if the space is used up.
    pub(super) fn try_all(&self, search: &Search, run: &str) -> Vec<Tried> {
        let opening = search.opening.iter().map(|trial| trial.point.clone());
        let study = Study::new(search.size, opening.collect());
        let tried = fan_out(&Vec::from_iter(0..search.size), |&index| {
            let tried = self.try_one(search, &study, index, run);
            let ending =
                tried.as_ref().map_or(TrialOutcome::Failed, |tried| match &tried.outcome {
                    Err(stop) if stop.is_inconclusive() => TrialOutcome::Inconclusive,
                    Ok(scored) if scored.pruned => TrialOutcome::Pruned,
                    _ => {
                        tried.objective(search).map_or(TrialOutcome::Failed, TrialOutcome::Finished)
                    }
                });
            study.finish(index, ending);
            tried
        });
        tried.into_iter().flatten().collect()
    }

    fn try_one(&self, search: &Search, study: &Study, index: usize, run: &str) -> Option<Tried> {
        let trial = match search.opening.get(index) {
            Some(trial) => Ok(trial.clone()),
            None => match study.suggest(index, &search.sampler) {
                Ok(point) => search.trial(point?),
                Err(Inconclusive) => Err(StepError::Cancelled.into()),
            },
        };
        Some(match trial {
            Ok(trial) => {
                let outcome =
                    self.climb(search, study, index, &trial, run).map_err(StepError::from);
                Tried { config: Some(trial.config), params: trial.params, outcome }
            }
            Err(error) => Tried { config: None, params: Map::new(), outcome: Err(error.into()) },
        })
    }

    /// Trains up to each rung in turn, and to the end unless it is pruned on the way.
    fn climb(
        &self,
        search: &Search,
        study: &Study,
        index: usize,
        Trial { config, .. }: &Trial,
        run: &str,
    ) -> Result<Scored> {
        if let Some(reason) = self.misfit(config)? {
            return Err(StepError::Failed(reason.into()).into());
        }
        let enter = |fold| {
            let task = Task { trial: Some(index), ..Task::new(run, config, fold, config.seeds[0]) };
            (task, self.enter(&task))
        };
        let folds: Vec<_> = config.data.chosen_folds().into_iter().map(enter).enumerate().collect();
        let reach = |epochs, earlier: &[Validated]| {
            all_of(fan_out(&folds, |(place, (task, entry))| {
                let task = Task { listener: &|event| entry.hear(event), ..*task };
                self.validate(&task, Stage { epochs, after: earlier.get(*place) })
            }))
        };
        let attempt = || {
            let mut reached = Vec::new();
            if let Some(halving) = search.halving {
                for rung in halving.rungs(config.train.epochs.0) {
                    reached = reach(Some(rung), &reached)?;
                    let Some(val) = summarise(search, &reached, true).val else { break };
                    let goes_on =
                        study.should_promote(index, search.metric.objective(val), halving);
                    if !goes_on.map_err(|Inconclusive| StepError::Cancelled)? {
                        return Ok((reached, true));
                    }
                }
            }
            anyhow::Ok((reach(None, &reached)?, false))
        };
        let entries = || folds.iter().map(|(_, (_, entry))| entry);
        let (reached, pruned) =
            attempt().inspect_err(|error| entries().for_each(|entry| entry.fail(error)))?;
        entries()
            .zip(&reached)
            .for_each(|(entry, validated)| entry.finish(validated, None, pruned));
        Ok(summarise(search, &reached, pruned))
    }
}

fn summarise(search: &Search, folds: &[Validated], pruned: bool) -> Scored {
    let value = |fold: &Validated| fold.val.as_ref()?.metrics.get(&search.metric).copied();
    let total: Option<f64> = folds.iter().map(value).sum();
    Scored {
        val: total.map(|total| total / folds.len() as f64),
        pruned,
        epochs: folds.iter().filter_map(|fold| fold.trained.epochs()).max(),
        findings: folds.iter().filter_map(|fold| fold.finding.clone()).collect(),
    }
}
