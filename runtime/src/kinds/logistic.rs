//! Logistic regression on the features.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::classical::sigmoid;
use super::online::{Forecast, Input, OnlineModel};
use crate::scaling::Scaling;

#[derive(Serialize, Deserialize)]
pub struct Logistic {
    pub scaling: Scaling,
    /// One for each input, and then the intercept.
    pub weights: Vec<f64>,
}

impl OnlineModel for Logistic {
    type State = ();

    fn start(&self) {}

    fn predict(&self, (): &(), input: &Input) -> Forecast {
        let inputs = self.scaling.apply(input.features.to_vec()).into_iter().chain([1.0]);
        let terms = zip(&self.weights, inputs).map(|(weight, value)| weight * f64::from(value));
        Forecast::binary(sigmoid(terms.sum()))
    }
}
