//! Simulated learners for tests, with correlated rows and heavy-tailed history lengths.

use rand::RngExt;
use rand_distr::{LogNormal, StandardNormal};

use super::metric::ScoredRow;
use crate::rng::Rng;

/// Each row's learner, true logit and answer.
pub fn simulate(learners: usize, rng: &mut Rng) -> Vec<(usize, f64, bool)> {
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

/// Predicts the true logit plus a bias per learner and Gaussian noise of scale `noise` per row.
pub fn predict(answers: &[(usize, f64, bool)], noise: f64, rng: &mut Rng) -> Vec<ScoredRow> {
    let mut normal = || rng.sample::<f64, _>(StandardNormal);
    let biases: Vec<f64> = (0..=answers[answers.len() - 1].0).map(|_| 0.5 * normal()).collect();
    let scored_row = |&(learner, logit, correct): &(usize, f64, bool)| {
        let p_correct = sigmoid(logit + biases[learner] + noise * normal());
        ScoredRow { learner: learner as u32, p_correct, correct, pick: None }
    };
    let mut rows: Vec<ScoredRow> = answers.iter().map(scored_row).collect();
    rows.sort_by(|a, b| a.p_correct.total_cmp(&b.p_correct));
    rows
}
