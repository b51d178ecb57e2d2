//! Standardises a model's inputs, and keeps them near the values that it was trained on.
//!
//! A linear layer extrapolates without limit. If an input is nearly constant in training, as
//! `concept_share` is on a fixed test, a new value can be thousands of standard deviations from the
//! mean, and even a weight that only fits noise then saturates the prediction.

use serde::{Deserialize, Serialize};

/// How far an input may leave its training range, as a fraction of that range's width.
const MARGIN: f32 = 0.25;

/// The lowest and highest training value of each input. Every range includes 0, which is the value
/// of a missing or padded input.
#[derive(Clone, Serialize, Deserialize)]
pub struct InputRanges(Vec<(f32, f32)>);

impl InputRanges {
    pub fn new(inputs: usize) -> Self {
        Self(vec![(0.0, 0.0); inputs])
    }

    /// Widens the ranges to include the rows of a row-major matrix.
    pub fn include(&mut self, values: &[f32]) {
        for row in values.chunks(self.0.len()) {
            for (&value, (low, high)) in row.iter().zip(&mut self.0) {
                (*low, *high) = (low.min(value), high.max(value));
            }
        }
    }

    /// Clips the rows of a row-major matrix. An input that was constant in training stays so.
    pub fn clip(&self, values: &mut [f32]) {
        for row in values.chunks_mut(self.0.len().max(1)) {
            for (value, (low, high)) in row.iter_mut().zip(&self.0) {
                let margin = MARGIN * (high - low);
                *value = value.max(low - margin).min(high + margin);
            }
        }
    }
}

/// What is done to each row of inputs. The default does nothing.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Scaling {
    /// Each input's mean and standard deviation, if the inputs are standardised.
    pub scales: Option<Vec<(f32, f32)>>,
    /// The training ranges that the standardised inputs are clipped to, if they are.
    pub ranges: Option<InputRanges>,
}

impl Scaling {
    /// The scaling of the first `inputs` inputs.
    pub fn truncated(mut self, inputs: usize) -> Self {
        self.scales.iter_mut().for_each(|scales| scales.truncate(inputs));
        self.ranges.iter_mut().for_each(|ranges| ranges.0.truncate(inputs));
        self
    }

    /// Scales a row-major matrix. Standardising gives a missing value the mean.
    pub fn apply(&self, mut values: Vec<f32>) -> Vec<f32> {
        if let Some(scales) = &self.scales {
            for row in values.chunks_mut(scales.len().max(1)) {
                for (value, (mean, std)) in row.iter_mut().zip(scales) {
                    *value = if value.is_nan() { 0.0 } else { (*value - mean) / std };
                }
            }
        }
        if let Some(ranges) = &self.ranges {
            ranges.clip(&mut values);
        }
        values
    }
}
