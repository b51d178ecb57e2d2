//! Proposes points: at random, or by a tree-structured Parzen estimator (Bergstra et al., 2011).

use rand::RngExt;
use tpe::TpeOptimizerBuilder;

use super::space::{Domain, Point};
use crate::rng::{self, Rng};

/// The fraction of trials that TPE treats as good.
const GAMMA: f64 = 0.15;
/// How many duplicate points TPE may propose before random sampling takes over.
const MAX_TPE_DRAWS: usize = 8;
/// After this many duplicate points, the space counts as exhausted.
const MAX_DRAWS: usize = 2000;

#[derive(Clone, Copy, Debug)]
pub struct Tpe {
    /// The number of initial trials that are random, and identical to a random search's.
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

    /// The next point after those `tried`, or `None` if the space is exhausted. `ranked` holds the
    /// points of the first [`Sampler::required_results`] trials, best first.
    pub fn propose(&self, tried: &[&Point], ranked: &[&Point]) -> Option<Point> {
        let rng = &mut rng::named_stream("trial", self.seed, &tried.len().to_string());
        let draw = |attempt| {
            let coordinate = |(axis, domain): (usize, &Domain)| {
                if ranked.is_empty() || attempt >= MAX_TPE_DRAWS {
                    domain.at(rng.random())
                } else {
                    sample_tpe(domain, ranked.iter().map(|point| point[axis]), rng)
                }
            };
            self.domains.iter().enumerate().map(coordinate).collect()
        };
        (0..MAX_DRAWS).map(draw).find(|point: &Point| !tried.contains(&point))
    }

    /// The points of the first trials that depend on no result, at most `trials` of them. They
    /// begin with `points`.
    pub fn initial_points(&self, mut points: Vec<Point>, trials: usize) -> Vec<Point> {
        while points.len() < trials
            && self.required_results(points.len()) == 0
            && let Some(point) = self.propose(&Vec::from_iter(&points), &[])
        {
            points.push(point);
        }
        points
    }
}

/// Samples one parameter with TPE, given its earlier values from best to worst.
fn sample_tpe(domain: &Domain, ranked: impl Iterator<Item = f64>, rng: &mut Rng) -> f64 {
    let (estimator, end) = match domain {
        Domain::Choice(count) => (tpe::histogram_estimator(), *count as f64),
        Domain::Range(_) => (tpe::parzen_estimator(), 1.0),
    };
    let span = tpe::range(0.0, end).expect("a domain is not empty");
    let optimiser = TpeOptimizerBuilder::new().gamma(GAMMA).build(estimator, span);
    let mut optimiser = optimiser.expect("gamma is between 0 and 1");
    for (rank, value) in ranked.enumerate() {
        let position = if let Domain::Range(range) = domain { range.cdf(value) } else { value };
        optimiser.tell(position, rank as f64).expect("the value was drawn from the domain");
    }
    let Ok(position) = optimiser.ask(rng);
    if let Domain::Range(range) = domain { range.at(position) } else { position }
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

    fn best_value(seed: u64, tpe: Option<Tpe>) -> f64 {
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
        let regrets =
            |tpe| (0..20).map(|seed| best_value(seed, tpe) - 0.397_887).collect::<Vec<_>>();
        let (guided, random) = (regrets(Some(Tpe { startup: 10, window: 4 })), regrets(None));
        let wins = guided.iter().zip(&random).filter(|(guided, random)| guided < random).count();
        let [guided, random] = [guided, random].map(|all| all.iter().sum::<f64>() / 20.0);
        println!("mean regret {guided:.3} against {random:.3}; {wins} wins of 20");
        assert!(guided < random && wins > 10);
    }

    #[test]
    fn a_small_space_is_exhausted_without_repeats() {
        let domains = vec![Domain::Choice(2), Domain::Choice(3)];
        let mut points = Sampler { domains, seed: 0, tpe: None }.initial_points(Vec::new(), 50);
        points.sort_by(|left, right| left.partial_cmp(right).unwrap());
        assert_eq!(points, super::super::grid(&[2, 3]).unwrap());
    }
}
