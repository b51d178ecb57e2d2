//! Proposes points: at random, or by a tree-structured Parzen estimator (Bergstra et al., 2011).

use rand::RngExt;
use tpe::TpeOptimizerBuilder;

use super::space::{Domain, Point};
use crate::rng::{self, Rng};

/// The share of trials that TPE takes to be the good ones.
const GAMMA: f64 = 0.15;
/// How often TPE may propose a point that is taken, before chance has its turn.
const GUIDED_DRAWS: usize = 8;
/// After so many draws of taken points, the space is held to be used up.
const DRAWS: usize = 2000;

#[derive(Clone, Copy, Debug)]
pub struct Tpe {
    /// So many trials are random, and the same as a random search's.
    pub startup: usize,
    /// Trial `i` knows the results of those up to `i - window`.
    pub window: usize,
}

pub struct Sampler {
    pub domains: Vec<Domain>,
    pub seed: u64,
    pub tpe: Option<Tpe>,
}

impl Sampler {
    /// How many of the first trials have to end before trial `index` can be proposed.
    pub fn required_results(&self, index: usize) -> usize {
        let guided = self.tpe.filter(|tpe| index >= tpe.startup);
        guided.map_or(0, |tpe| (index + 1).saturating_sub(tpe.window))
    }

    /// The point that follows those `taken`, if any is left. `ranked` holds the points that
    /// [`Sampler::required_results`] counts, the best first.
    pub fn propose(&self, taken: &[&Point], ranked: &[&Point]) -> Option<Point> {
        let rng = &mut rng::named_stream("trial", self.seed, &taken.len().to_string());
        let draw = |attempt| {
            let coordinate = |(axis, domain): (usize, &Domain)| {
                if ranked.is_empty() || attempt >= GUIDED_DRAWS {
                    domain.at(rng.random())
                } else {
                    guide(domain, ranked.iter().map(|point| point[axis]), rng)
                }
            };
            self.domains.iter().enumerate().map(coordinate).collect()
        };
        (0..DRAWS).map(draw).find(|point: &Point| !taken.contains(&point))
    }

    /// The first points of up to `trials`, as far as they depend on no result.
    pub fn initial_points(&self, trials: usize) -> Vec<Point> {
        let mut points = Vec::new();
        while points.len() < trials
            && self.required_results(points.len()) == 0
            && let Some(point) = self.propose(&Vec::from_iter(&points), &[])
        {
            points.push(point);
        }
        points
    }
}

/// A value that is more like the first of `ranked` than like the rest.
fn guide(domain: &Domain, ranked: impl Iterator<Item = f64>, rng: &mut Rng) -> f64 {
    let (estimator, end) = match domain {
        Domain::Choice(count) => (tpe::histogram_estimator(), *count as f64),
        Domain::Range(_) => (tpe::parzen_estimator(), 1.0),
    };
    let span = tpe::range(0.0, end).expect("a domain is not empty");
    let optimiser = TpeOptimizerBuilder::new().gamma(GAMMA).build(estimator, span);
    let mut optimiser = optimiser.expect("gamma is a share");
    for (rank, value) in ranked.enumerate() {
        let place = if let Domain::Range(range) = domain { range.share(value) } else { value };
        optimiser.tell(place, rank as f64).expect("the value was drawn from the domain");
    }
    let Ok(place) = optimiser.ask(rng);
    if let Domain::Range(range) = domain { range.at(place) } else { place }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use super::super::{Range, Study, TrialOutcome};
    use super::*;

    /// Branin's function, whose least value is 0.398.
    fn branin(point: &Point) -> f64 {
        let (x, y) = (point[0], point[1]);
        let valley = y - 5.1 / (4.0 * PI * PI) * x * x + 5.0 / PI * x - 6.0;
        valley * valley + 10.0 * (1.0 - 1.0 / (8.0 * PI)) * x.cos() + 10.0
    }

    fn least(seed: u64, tpe: Option<Tpe>) -> f64 {
        const TRIALS: usize = 100;
        let range = |(low, high)| Domain::Range(Range { low, high, log: false, step: None });
        let sampler = Sampler { domains: [(-5.0, 10.0), (0.0, 15.0)].map(range).into(), seed, tpe };
        let study = Study::new(TRIALS, Vec::new());
        let trial = |index| {
            let value = branin(&study.suggest(index, &sampler).unwrap().unwrap());
            study.finish(index, TrialOutcome::Finished(-value));
            value
        };
        (0..TRIALS).map(trial).fold(f64::INFINITY, f64::min)
    }

    #[test]
    fn tpe_beats_random_search_on_branins_function_over_twenty_seeds() {
        let regrets = |tpe| (0..20).map(|seed| least(seed, tpe) - 0.397_887).collect::<Vec<_>>();
        let (guided, random) = (regrets(Some(Tpe { startup: 10, window: 4 })), regrets(None));
        let wins = guided.iter().zip(&random).filter(|(guided, random)| guided < random).count();
        let [guided, random] = [guided, random].map(|all| all.iter().sum::<f64>() / 20.0);
        println!("mean regret {guided:.3} against {random:.3}; {wins} wins of 20");
        assert!(guided < random && wins > 10);
    }

    #[test]
    fn a_small_space_is_used_up_without_a_repeat() {
        let domains = vec![Domain::Choice(2), Domain::Choice(3)];
        let mut points = Sampler { domains, seed: 0, tpe: None }.initial_points(50);
        points.sort_by(|left, right| left.partial_cmp(right).unwrap());
        assert_eq!(points, super::super::grid(&[2, 3]).unwrap());
    }
}
