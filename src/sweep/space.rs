//! The values that a parameter may take.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::Positive;

/// The maximum number of trials in a sweep.
pub const MAX_TRIALS: usize = 10_000;

/// A number for each parameter: a value in its range, or the index of its choice.
pub type Point = Vec<f64>;

#[derive(Clone, Debug)]
pub enum Domain {
    /// A categorical parameter with this many values.
    Choice(usize),
    Range(Range),
}

/// A range of numbers, including both bounds.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Range {
    pub low: f64,
    pub high: f64,
    /// Whether to sample on a logarithmic scale.
    #[serde(default)]
    pub log: bool,
    /// Sample only `low` plus a multiple of this; for an integer key it is 1 unless set.
    pub step: Option<Positive>,
}

impl Range {
    pub fn check(&self) -> Result<(), &'static str> {
        let span = self.high - self.low;
        match self.step {
            _ if !(span > 0.0 && span.is_finite()) => Err("expected `low` to be below `high`"),
            _ if self.log && self.low <= 0.0 => Err("a log range has to be above 0"),
            Some(Positive(step)) if step > span * (1.0 + 1e-9) => {
                Err("`step` is larger than the range")
            }
            _ => Ok(()),
        }
    }

    fn scale(&self, value: f64) -> f64 {
        if self.log { value.ln() } else { value }
    }

    fn steps(&self, step: f64) -> f64 {
        ((self.high - self.low) / step + 1e-9).floor()
    }

    /// The bounds on the sampling scale. With a step, they are widened by half a step so that `low`
    /// and `high` are as likely as other values.
    fn bounds(&self) -> [f64; 2] {
        let bounds = self.step.map_or([self.low, self.high], |Positive(step)| {
            let margin = if self.log { step.min(self.low) } else { step } / 2.0;
            [self.low - margin, self.low + (self.steps(step) + 0.5) * step]
        });
        bounds.map(|end| self.scale(end))
    }

    /// The value at a quantile of the range, rounded so that it is easy to read and retype.
    pub fn at(&self, quantile: f64) -> f64 {
        let [start, end] = self.bounds();
        let position = start + quantile * (end - start);
        let value = if self.log { position.exp() } else { position };
        let Some(Positive(step)) = self.step else {
            // A narrow range needs more digits to keep a thousand values apart.
            let relative_magnitude = self.high.abs().max(self.low.abs()) / (self.high - self.low);
            let digits = 4 + relative_magnitude.log10().max(0.0) as usize;
            return round(value, digits).clamp(self.low, self.high);
        };
        round(
            self.low + step * ((value - self.low) / step).round().clamp(0.0, self.steps(step)),
            12,
        )
    }

    /// The inverse of [`Range::at`], from 0 up to but not including 1.
    pub fn cdf(&self, value: f64) -> f64 {
        let [start, end] = self.bounds();
        ((self.scale(value) - start) / (end - start)).clamp(0.0, 1.0_f64.next_down())
    }
}

fn round(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().expect("a float reads back")
}

impl Domain {
    /// The value at a quantile, which must be below 1.
    pub fn at(&self, quantile: f64) -> f64 {
        match self {
            Self::Choice(count) => (quantile * *count as f64).floor(),
            Self::Range(range) => range.at(quantile),
        }
    }

    /// The values to validate before sampling: every choice, or a range's bounds.
    pub fn extremes(&self) -> Vec<f64> {
        match self {
            Self::Choice(count) => (0..*count).map(|index| index as f64).collect(),
            Self::Range(range) => vec![range.at(0.0), range.at(1.0)],
        }
    }
}

/// The Cartesian product of the index ranges `0..size`, with the last varying fastest. `None` if it
/// has more than [`MAX_TRIALS`] points.
pub fn grid(sizes: &[usize]) -> Option<Vec<Point>> {
    let total = sizes.iter().try_fold(1_usize, |total, &size| total.checked_mul(size))?;
    (total <= MAX_TRIALS).then(|| {
        sizes.iter().fold(vec![Vec::new()], |points, &size| {
            let pairs = points.iter().flat_map(|point| (0..size).map(move |index| (point, index)));
            pairs.map(|(point, index)| [point.as_slice(), &[index as f64]].concat()).collect()
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(low: f64, high: f64, log: bool, step: Option<f64>, count: u32) -> Vec<f64> {
        let range = Range { low, high, log, step: step.map(Positive) };
        (0..count).map(|index| range.at((f64::from(index) + 0.5) / f64::from(count))).collect()
    }

    #[test]
    fn a_grid_has_every_combination_unless_it_is_too_large() {
        assert_eq!(grid(&[2, 2]).unwrap(), [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]);
        assert!(grid(&[10; 30]).is_none());
    }

    #[test]
    fn steps_and_decades_are_equally_likely() {
        assert_eq!(values(1.0, 3.0, false, Some(1.0), 6), [1.0, 1.0, 2.0, 2.0, 3.0, 3.0]);
        assert_eq!(values(0.1, 0.35, false, Some(0.1), 3), [0.1, 0.2, 0.3]);
        assert_eq!(values(1e-4, 1e-1, true, None, 3), [3.162e-4, 3.162e-3, 3.162e-2]);
        assert_eq!(values(0.9999, 0.99999, false, None, 1), [0.999945]);
    }
}
