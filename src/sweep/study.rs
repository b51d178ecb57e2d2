//! The shared state of a sweep's trials, which run on separate threads.

use std::sync::{Condvar, Mutex, MutexGuard};

use super::halving::Halving;
use super::sampler::Sampler;
use super::space::Point;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TrialOutcome {
    /// Holds the objective; higher is better.
    Finished(f64),
    Pruned,
    /// It failed, has no score, or has no point.
    Failed,
    /// It was skipped or interrupted, so no decision that depends on it can be made.
    Inconclusive,
}

/// A lower-numbered trial ended [`TrialOutcome::Inconclusive`].
#[derive(Debug)]
pub struct Inconclusive;

#[derive(Clone, Default)]
struct TrialProgress {
    point: Option<Point>,
    /// The objective at each rung that it has reached.
    rungs: Vec<f64>,
    outcome: Option<TrialOutcome>,
}

impl TrialProgress {
    /// The number of rungs reached and the last objective, by which trials are ranked.
    fn rank_key(&self) -> (usize, f64) {
        match (self.outcome, self.rungs.last()) {
            (Some(TrialOutcome::Finished(objective)), _) => (usize::MAX, objective),
            (Some(TrialOutcome::Pruned), Some(&objective)) => (self.rungs.len(), objective),
            _ => (0, 0.0),
        }
    }
}

/// Coordinates trials. They must start in order, and each must call [`Study::finish`].
pub struct Study {
    trials: Mutex<Vec<TrialProgress>>,
    changed: Condvar,
}

impl Study {
    /// `initial_points` holds the first trials' points.
    pub fn new(size: usize, initial_points: Vec<Point>) -> Self {
        let mut trials = vec![TrialProgress::default(); size];
        trials.iter_mut().zip(initial_points).for_each(|(trial, point)| trial.point = Some(point));
        Self { trials: trials.into(), changed: Condvar::new() }
    }

    /// Blocks until every trial before `index` has finished or satisfies `ready`.
    fn wait_for_earlier(
        &self,
        index: usize,
        ready: impl Fn(usize, &TrialProgress) -> bool,
    ) -> Result<MutexGuard<'_, Vec<TrialProgress>>, Inconclusive> {
        let is_blocked = |trials: &[TrialProgress], outcome| {
            let mut earlier = trials[..index].iter().enumerate();
            earlier.any(|(number, trial)| !ready(number, trial) && trial.outcome == outcome)
        };
        let trials = self.trials.lock().unwrap();
        let trials = self.changed.wait_while(trials, |trials| is_blocked(trials, None)).unwrap();
        if is_blocked(&trials, Some(TrialOutcome::Inconclusive)) {
            Err(Inconclusive)
        } else {
            Ok(trials)
        }
    }

    /// Samples the point of a trial that has no initial point. `None` if the space is exhausted.
    pub fn suggest(&self, index: usize, sampler: &Sampler) -> Result<Option<Point>, Inconclusive> {
        let known = sampler.required_results(index);
        let mut trials =
            self.wait_for_earlier(index, |number, trial| number >= known && trial.point.is_some())?;
        let Some(tried) = trials[..index].iter().map(|trial| trial.point.as_ref()).collect() else {
            return Ok(None);
        };
        let tried: Vec<&Point> = tried;
        let mut order: Vec<usize> = (0..known).collect();
        order.sort_by(|&left, &right| {
            let (left, right) = (trials[left].rank_key(), trials[right].rank_key());
            right.0.cmp(&left.0).then(right.1.total_cmp(&left.1))
        });
        let ranked: Vec<&Point> = order.into_iter().map(|number| tried[number]).collect();
        trials[index].point = sampler.propose(&tried, &ranked);
        self.changed.notify_all();
        Ok(trials[index].point.clone())
    }

    /// Records a trial's objective at its next rung, and returns whether it continues.
    pub fn should_promote(
        &self,
        index: usize,
        objective: f64,
        halving: Halving,
    ) -> Result<bool, Inconclusive> {
        let rung = {
            let rungs = &mut self.trials.lock().unwrap()[index].rungs;
            rungs.push(objective);
            rungs.len() - 1
        };
        self.changed.notify_all();
        let trials = self.wait_for_earlier(index, |_, trial| trial.rungs.len() > rung)?;
        let others = trials[..index].iter().filter_map(|trial| trial.rungs.get(rung).copied());
        Ok(halving.should_promote(objective, &others.collect::<Vec<_>>()))
    }

    pub fn finish(&self, index: usize, outcome: TrialOutcome) {
        self.trials.lock().unwrap()[index].outcome = Some(outcome);
        self.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::thread;
    use std::time::Duration;

    use rand::RngExt;

    use super::super::{Domain, Range, Tpe};
    use super::*;

    /// Each trial's point and outcome, with random delays seeded by `seed`.
    fn history(seed: u64) -> Vec<(Point, TrialOutcome)> {
        let range = Domain::Range(Range { low: 0.0, high: 1.0, log: false, step: None });
        let tpe = Some(Tpe { startup: 4, window: 3 });
        let sampler = Sampler { domains: vec![range, Domain::Choice(3)], seed: 0, tpe };
        let study = Study::new(24, Vec::new());
        let trial = |index: usize| {
            let mut delays = crate::rng::named_stream("delays", seed, &index.to_string());
            let point = study.suggest(index, &sampler).unwrap().unwrap();
            let objective = point[1] / 10.0 - (point[0] - 0.3).abs();
            let survives = (0..2).all(|_| {
                thread::sleep(Duration::from_micros(delays.random_range(0..2000)));
                study.should_promote(index, objective, Halving::default()).unwrap()
            });
            let outcome =
                if survives { TrialOutcome::Finished(objective) } else { TrialOutcome::Pruned };
            study.finish(index, outcome);
            (point, outcome)
        };
        crate::engine::fan_out(&Vec::from_iter(0..24), |&index| trial(index))
    }

    #[test]
    fn the_order_in_which_trials_finish_changes_nothing() {
        let first = history(0);
        assert!(first.iter().any(|(_, outcome)| *outcome == TrialOutcome::Pruned));
        (1..10).for_each(|seed| assert_eq!(history(seed), first));
    }
}
