//! What is known about a sweep's trials while they run, each on a thread of its own.

use std::sync::{Condvar, Mutex, MutexGuard};

use super::halving::Halving;
use super::sampler::Sampler;
use super::space::Point;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TrialOutcome {
    /// Holds its merit, of which more is better.
    Finished(f64),
    Pruned,
    /// It failed, has no score, or has no point.
    Failed,
    /// It did not have its turn, so nothing can be decided that it would have had a say in.
    Inconclusive,
}

/// A lower-numbered trial ended [`TrialOutcome::Inconclusive`].
#[derive(Debug)]
pub struct Inconclusive;

#[derive(Clone, Default)]
struct Trial {
    point: Option<Point>,
    /// Its merit at each rung that it has reached.
    rungs: Vec<f64>,
    ending: Option<TrialOutcome>,
}

impl Trial {
    /// How far it came, and its merit there.
    fn standing(&self) -> (usize, f64) {
        match (self.ending, self.rungs.last()) {
            (Some(TrialOutcome::Finished(objective)), _) => (usize::MAX, objective),
            (Some(TrialOutcome::Pruned), Some(&objective)) => (self.rungs.len(), objective),
            _ => (0, 0.0),
        }
    }
}

/// Trials have to be started in order, and each has to be [ended](Study::finish).
pub struct Study {
    trials: Mutex<Vec<Trial>>,
    changed: Condvar,
}

impl Study {
    /// `opening` holds the first trials' points.
    pub fn new(size: usize, opening: Vec<Point>) -> Self {
        let mut trials = vec![Trial::default(); size];
        trials.iter_mut().zip(opening).for_each(|(trial, point)| trial.point = Some(point));
        Self { trials: trials.into(), changed: Condvar::new() }
    }

    /// Waits until each trial before `index` is `ready`, by its own index and state, or has ended.
    fn after(
        &self,
        index: usize,
        ready: impl Fn(usize, &Trial) -> bool,
    ) -> Result<MutexGuard<'_, Vec<Trial>>, Inconclusive> {
        let unready = |trials: &[Trial], ending| {
            let mut earlier = trials[..index].iter().enumerate();
            earlier.any(|(number, trial)| !ready(number, trial) && trial.ending == ending)
        };
        let trials = self.trials.lock().unwrap();
        let trials = self.changed.wait_while(trials, |trials| unready(trials, None)).unwrap();
        if unready(&trials, Some(TrialOutcome::Inconclusive)) {
            Err(Inconclusive)
        } else {
            Ok(trials)
        }
    }

    /// The point of a trial past the opening; `None` if the space is used up.
    pub fn suggest(&self, index: usize, sampler: &Sampler) -> Result<Option<Point>, Inconclusive> {
        let known = sampler.required_results(index);
        let mut trials =
            self.after(index, |number, trial| number >= known && trial.point.is_some())?;
        let Some(taken) = trials[..index].iter().map(|trial| trial.point.as_ref()).collect() else {
            return Ok(None);
        };
        let taken: Vec<&Point> = taken;
        let mut order: Vec<usize> = (0..known).collect();
        order.sort_by(|&left, &right| {
            let (left, right) = (trials[left].standing(), trials[right].standing());
            right.0.cmp(&left.0).then(right.1.total_cmp(&left.1))
        });
        let ranked: Vec<&Point> = order.into_iter().map(|number| taken[number]).collect();
        trials[index].point = sampler.propose(&taken, &ranked);
        self.changed.notify_all();
        Ok(trials[index].point.clone())
    }

    /// Records a trial's merit at its next rung, and says whether it goes on.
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
        let trials = self.after(index, |_, trial| trial.rungs.len() > rung)?;
        let rivals = trials[..index].iter().filter_map(|trial| trial.rungs.get(rung).copied());
        Ok(halving.should_promote(objective, &rivals.collect::<Vec<_>>()))
    }

    pub fn finish(&self, index: usize, ending: TrialOutcome) {
        self.trials.lock().unwrap()[index].ending = Some(ending);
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

    /// Each trial's point and ending, when trials take the times that `seed` draws.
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
            let ending =
                if survives { TrialOutcome::Finished(objective) } else { TrialOutcome::Pruned };
            study.finish(index, ending);
            (point, ending)
        };
        crate::engine::fan_out(&Vec::from_iter(0..24), |&index| trial(index))
    }

    #[test]
    fn the_order_in_which_trials_finish_changes_nothing() {
        let first = history(0);
        assert!(first.iter().any(|(_, ending)| *ending == TrialOutcome::Pruned));
        (1..10).for_each(|seed| assert_eq!(history(seed), first));
    }
}
