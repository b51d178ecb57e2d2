//! The Rasch model, with the posterior of a learner's ability on a grid.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::classical::{ByConcept, sigmoid};
use super::online::{Forecast, Input, OnlineModel};
use crate::question::{Answer, Question};

const GRID_POINTS: usize = 101;

#[derive(Serialize, Deserialize)]
pub struct Irt {
    /// Of the normal prior on abilities.
    pub ability_std: f64,
    /// These two add up to a question's easiness.
    pub concepts: ByConcept<f64>,
    pub items: Vec<f64>,
}

/// Standard scores, out to five.
fn grid() -> impl Iterator<Item = f64> {
    (0..GRID_POINTS).map(|index| 10.0 * index as f64 / (GRID_POINTS - 1) as f64 - 5.0)
}

fn normalise(weights: &mut [f64]) {
    let total: f64 = weights.iter().sum();
    // The floor lets later answers restore an ability that a long history has ruled out.
    weights.iter_mut().for_each(|weight| *weight = (*weight / total).max(1e-200));
}

impl Irt {
    /// The probability of a right answer at each point of the grid.
    fn p_by_ability(&self, question: &Question) -> impl Iterator<Item = f64> {
        let item = question.item.and_then(|item| self.items.get(item.0 as usize));
        let easiness =
            question.mean_over_members(|member| *self.concepts.get(member)) + item.unwrap_or(&0.0);
        grid().map(move |z| sigmoid(z * self.ability_std + easiness))
    }
}

impl OnlineModel for Irt {
    /// The probability of each point of the grid.
    type State = Vec<f64>;

    fn start(&self) -> Vec<f64> {
        let mut prior = Vec::from_iter(grid().map(|z| (-z * z / 2.0).exp()));
        normalise(&mut prior);
        prior
    }

    fn predict(&self, weights: &Vec<f64>, input: &Input) -> Forecast {
        let terms = zip(weights, self.p_by_ability(&input.question)).map(|(weight, p)| weight * p);
        Forecast::binary(terms.sum::<f64>())
    }

    fn observe(&self, weights: &mut Vec<f64>, input: &Input, answer: Answer) {
        for (weight, p) in zip(&mut *weights, self.p_by_ability(&input.question)) {
            *weight *= if answer.correct { p } else { 1.0 - p };
        }
        normalise(weights);
    }
}
