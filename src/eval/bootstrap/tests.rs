//! Simulated learners, whose rows are alike and whose histories have a long tail.

use rand_distr::LogNormal;

use super::*;
use crate::eval::metric::Outcome;
use crate::eval::{Estimate, Metric};
use crate::rng::Rng;

const LEARNERS: usize = 150;

/// Each row's learner, true logit and answer.
fn quiz(learners: usize, rng: &mut Rng) -> Vec<(usize, f64, bool)> {
    let mut rows = Vec::new();
    for learner in 0..learners {
        let skill = 1.0 + rng.sample::<f64, _>(StandardNormal);
        for _ in 0..1 + rng.sample(LogNormal::new(2.0, 1.0).unwrap()) as usize {
            let logit = skill + rng.sample::<f64, _>(StandardNormal);
            rows.push((learner, logit, rng.random_bool(sigmoid(logit))));
        }
    }
    rows
}

fn sigmoid(logit: f64) -> f64 {
    1.0 / (1.0 + f64::exp(-logit))
}

/// A model that sees each logit through noise: some for the learner, and `blur` for the row.
fn outcomes(quiz: &[(usize, f64, bool)], blur: f64, rng: &mut Rng) -> Vec<Outcome> {
    let mut normal = || rng.sample::<f64, _>(StandardNormal);
    let biases: Vec<f64> = (0..=quiz[quiz.len() - 1].0).map(|_| 0.5 * normal()).collect();
    let outcome = |&(learner, logit, correct): &(usize, f64, bool)| {
        let p_correct = sigmoid(logit + biases[learner] + blur * normal());
        Outcome { learner, p_correct, correct, choice: None }
    };
    let mut outcomes: Vec<Outcome> = quiz.iter().map(outcome).collect();
    outcomes.sort_by(|a, b| a.p_correct.total_cmp(&b.p_correct));
    outcomes
}

fn narrow(estimate: &Estimate) -> Vec<f32> {
    estimate.influence.iter().map(|&influence| influence as f32).collect()
}

#[test]
fn intervals_cover_the_true_value_about_95_times_in_100() {
    const TRIES: usize = 600;
    let (rng, bootstrap) = (&mut rng::stream("coverage", 0), Bootstrap::new(LEARNERS).unwrap());
    let everyone = outcomes(&quiz(60_000, rng), 0.5, rng);
    let samples: Vec<_> = (0..TRIES).map(|_| outcomes(&quiz(LEARNERS, rng), 0.5, rng)).collect();
    for metric in [Metric::Auc, Metric::ErrorAp, Metric::MacroAccuracy, Metric::LogLoss] {
        let truth = metric.estimate(&everyone, 60_000).unwrap().value;
        let covers = |sample: &&Vec<Outcome>| {
            let estimate = metric.estimate(sample, LEARNERS).unwrap();
            (estimate.value - truth).abs() <= bootstrap.margin(&narrow(&estimate))
        };
        let coverage = samples.iter().filter(covers).count() as f64 / TRIES as f64;
        println!("{metric:?}: {coverage:.3}");
        // The standard error of a coverage is 0.009.
        assert!((0.92..0.98).contains(&coverage), "{metric:?}: {coverage}");
    }
}

/// How often any two of four runs are called different. Each has three seeds that vary in quality.
fn alarms(blur_of_first: f64) -> f64 {
    const TRIES: usize = 200;
    let (rng, bootstrap) = (&mut rng::stream("alarms", 0), Bootstrap::new(LEARNERS).unwrap());
    let mut is_alarm = || {
        let quiz = quiz(LEARNERS, rng);
        let runs = [blur_of_first, 0.8, 0.8, 0.8].map(|blur| {
            let seeds = [(); 3].map(|()| {
                let blur = blur + 0.2 * rng.sample::<f64, _>(StandardNormal);
                Metric::Auc.estimate(&outcomes(&quiz, blur, rng), LEARNERS).unwrap()
            });
            let values = seeds.iter().map(|seed| seed.value).collect();
            (Statistic::of(values), narrow(&Estimate::average(&seeds)))
        });
        let runs = runs.each_ref().map(|(statistic, influence)| Contender { statistic, influence });
        let pairs = [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)];
        bootstrap.differences(&runs, &pairs).iter().any(|pair| pair.distinguishable)
    };
    (0..TRIES).filter(|_| is_alarm()).count() as f64 / TRIES as f64
}

#[test]
fn equally_good_models_are_rarely_called_different_and_a_worse_one_usually_is() {
    let (false_alarms, true_alarms) = (alarms(0.8), alarms(2.5));
    println!("false alarms {false_alarms}, true ones {true_alarms}");
    assert!(false_alarms <= 0.05 && true_alarms > 0.8);
}
