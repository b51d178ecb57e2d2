//! Tests on simulated learners.

use super::*;
use crate::eval::metric::ScoredRow;
use crate::eval::simulation::{predict, simulate};
use crate::eval::{Estimate, Metric};

const LEARNERS: usize = 150;

fn influence_f32(estimate: &Estimate) -> Vec<f32> {
    estimate.influence.iter().map(|&influence| influence as f32).collect()
}

#[test]
fn intervals_cover_the_true_value_about_95_times_in_100() {
    const REPETITIONS: usize = 600;
    let (rng, bootstrap) = (&mut rng::stream("coverage", 0), Bootstrap::new(LEARNERS).unwrap());
    let population = predict(&simulate(60_000, rng), 0.5, rng);
    let samples: Vec<_> =
        (0..REPETITIONS).map(|_| predict(&simulate(LEARNERS, rng), 0.5, rng)).collect();
    for metric in [Metric::Auc, Metric::ErrorAp, Metric::MacroAccuracy, Metric::LogLoss] {
        let truth = metric.estimate(&population, 60_000).unwrap().value;
        let covers = |sample: &&Vec<ScoredRow>| {
            let estimate = metric.estimate(sample, LEARNERS).unwrap();
            (estimate.value - truth).abs()
                <= bootstrap.margins(&influence_f32(&estimate), LEARNERS)[0]
        };
        let coverage = samples.iter().filter(covers).count() as f64 / REPETITIONS as f64;
        println!("{metric:?}: {coverage:.3}");
        // The standard error of a coverage is 0.009.
        assert!((0.92..0.98).contains(&coverage), "{metric:?}: {coverage}");
    }
}

/// How often any two of four runs differ significantly. Each has three seeds of varying quality.
fn rejection_rate(first_run_noise: f64) -> f64 {
    const REPETITIONS: usize = 200;
    let (rng, bootstrap) = (&mut rng::stream("alarms", 0), Bootstrap::new(LEARNERS).unwrap());
    let mut rejects = || {
        let answers = simulate(LEARNERS, rng);
        let runs = [first_run_noise, 0.8, 0.8, 0.8].map(|noise| {
            let seeds = [(); 3].map(|()| {
                let noise = noise + 0.2 * rng.sample::<f64, _>(StandardNormal);
                Metric::Auc.estimate(&predict(&answers, noise, rng), LEARNERS).unwrap()
            });
            (seeds.each_ref().map(|seed| seed.value), influence_f32(&Estimate::average(&seeds)))
        });
        let runs = runs.each_ref().map(|(values, influence)| RunScore {
            replicates: Replicates { folds: &[], values },
            influence,
        });
        let pairs = [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)];
        bootstrap.differences(&runs, &pairs).iter().any(|pair| pair.is_significant)
    };
    (0..REPETITIONS).filter(|_| rejects()).count() as f64 / REPETITIONS as f64
}

#[test]
fn comparisons_control_false_positives_and_detect_a_worse_model() {
    let (false_positive_rate, power) = (rejection_rate(0.8), rejection_rate(2.5));
    println!("false positive rate {false_positive_rate}, power {power}");
    assert!(false_positive_rate <= 0.05 && power > 0.8);
}

/// How often any of `rivals` runs gets a p-value under 5% against a baseline that is just as good.
fn false_discovery_rate(rivals: usize, seeds: usize) -> f64 {
    const REPETITIONS: usize = 800;
    const LEARNERS: usize = 100;
    let (rng, bootstrap) = (&mut rng::stream("null", 0), Bootstrap::new(LEARNERS).unwrap());
    let mut rejects = || {
        let answers = simulate(LEARNERS, rng);
        let runs = Vec::from_iter((0..=rivals).map(|_| {
            // A run's seeds make the same errors on each learner, and are better or worse overall.
            let estimate = Metric::Auc.estimate(&predict(&answers, 0.8, rng), LEARNERS).unwrap();
            let luck = if seeds > 1 { 0.01 } else { 0.0 };
            let seed = |_| estimate.value + luck * rng.sample::<f64, _>(StandardNormal);
            (Vec::from_iter((0..seeds).map(seed)), influence_f32(&estimate))
        }));
        let runs = Vec::from_iter(runs.iter().map(|(values, influence)| RunScore {
            replicates: Replicates { folds: &[], values },
            influence,
        }));
        let differences =
            bootstrap.differences(&runs, &Vec::from_iter((1..=rivals).map(|run| (run, 0))));
        assert!(differences.iter().all(|it| it.is_significant == (it.p.unwrap() < 0.05)));
        differences.iter().any(|difference| difference.is_significant)
    };
    (0..REPETITIONS).filter(|_| rejects()).count() as f64 / REPETITIONS as f64
}

#[test]
fn p_values_reject_a_true_null_about_5_times_in_100() {
    let rates = [(1, 1), (4, 1), (4, 3)].map(|(rivals, seeds)| false_discovery_rate(rivals, seeds));
    println!("{rates:?}");
    assert!(rates.iter().all(|rate| (0.03..=0.07).contains(rate)), "{rates:?}");
}

/// The standard deviations of what moves a run's score.
#[derive(Clone, Copy, Debug)]
struct Spread {
    /// A fold, for all runs alike.
    shared_fold: f64,
    /// A fold, for one run.
    fold: f64,
    /// A seed, in all of a run's folds.
    seed: f64,
    /// One fit.
    fit: f64,
}

/// The coverage and mean half-width of the interval between two equally good runs, each with five
/// folds and three seeds. The test learners add little to the error.
fn difference_coverage(spread: Spread) -> (f64, f64) {
    const REPETITIONS: usize = 500;
    const LEARNERS: usize = 30;
    let (rng, bootstrap) = (&mut rng::stream("folds", 0), Bootstrap::new(LEARNERS).unwrap());
    let mut draw = |count: usize, scale: f64| {
        Vec::from_iter((0..count).map(|_| scale * rng.sample::<f64, _>(StandardNormal)))
    };
    let (mut covered, mut margins) = (0, 0.0);
    for _ in 0..REPETITIONS {
        let shared = draw(5, spread.shared_fold);
        let runs = [(); 2].map(|()| {
            let (folds, seeds) = (draw(5, spread.fold), draw(3, spread.seed));
            let learners = draw(LEARNERS, 0.02);
            let sampling_error: f64 = learners.iter().sum();
            let value = |(index, fit): (usize, f64)| {
                sampling_error + shared[index / 3] + folds[index / 3] + seeds[index % 3] + fit
            };
            let influence = |learner: &f64| (learner - sampling_error / LEARNERS as f64) as f32;
            let values = Vec::from_iter(draw(15, spread.fit).into_iter().enumerate().map(value));
            (values, Vec::from_iter(learners.iter().map(influence)))
        });
        let runs = runs.each_ref().map(|(values, influence)| RunScore {
            replicates: Replicates { folds: &[0, 1, 2, 3, 4], values },
            influence,
        });
        let Difference { ci95: [low, high], is_significant, .. } =
            bootstrap.differences(&runs, &[(0, 1)])[0];
        covered += usize::from(!is_significant);
        margins += (high - low) / 2.0;
    }
    (covered as f64 / REPETITIONS as f64, margins / REPETITIONS as f64)
}

#[test]
fn differences_keep_their_coverage_with_both_folds_and_seeds() {
    let noise = Spread { shared_fold: 0.0, fold: 0.0, seed: 0.0, fit: 0.3 };
    let all = Spread { shared_fold: 1.0, fold: 1.0, seed: 1.0, fit: 1.0 };
    for spread in [noise, Spread { fold: 1.0, ..noise }, Spread { seed: 1.0, ..noise }, all] {
        let (coverage, _) = difference_coverage(spread);
        println!("{spread:?}: {coverage:.3}");
        // The standard error of a coverage is 0.01.
        assert!((0.925..0.99).contains(&coverage), "{spread:?}: {coverage}");
    }
    let (_, margin) = difference_coverage(noise);
    let (_, with_shared_folds) = difference_coverage(Spread { shared_fold: 10.0, ..noise });
    assert!((with_shared_folds - margin).abs() < 1e-6, "what a fold does to both runs cancels");
}
