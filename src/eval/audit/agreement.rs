//! A sign test of whether predictions move towards the answers.

use super::thresholds::MIN_SHIFT;

/// The z-score that counts as evidence. Chance exceeds it in about 1 test of 150,000.
const SIGNIFICANT: f64 = 4.5;

/// Right and wrong answers weigh the same within each group, so moving all of a group's predictions
/// in one direction, as a learner's intercept does, is no agreement.
#[derive(Default)]
pub struct Agreement {
    /// The sum over groups of the size of the smaller class.
    pairs: f64,
    agreeing_pairs: f64,
}

impl Agreement {
    /// The agreement in a single group.
    pub fn of(movements: impl IntoIterator<Item = (f32, bool)>) -> Self {
        let mut agreement = Self::default();
        agreement.add_group(movements);
        agreement
    }

    /// Adds rows, each as the change in its probability of a right answer and whether it is right.
    pub fn add_group(&mut self, movements: impl IntoIterator<Item = (f32, bool)>) {
        let (mut moved, mut agreeing) = ([0.0_f64; 2], [0.0; 2]);
        for (movement, correct) in movements {
            if movement.abs() > MIN_SHIFT {
                moved[usize::from(correct)] += 1.0;
                agreeing[usize::from(correct)] += f64::from((movement > 0.0) == correct);
            }
        }
        let pairs = moved[0].min(moved[1]);
        if pairs > 0.0 {
            self.pairs += pairs;
            self.agreeing_pairs +=
                pairs * f64::midpoint(agreeing[0] / moved[0], agreeing[1] / moved[1]);
        }
    }

    /// The share of movements that are towards the answer; 0.5 by chance.
    pub fn rate(&self) -> f64 {
        if self.pairs > 0.0 { self.agreeing_pairs / self.pairs } else { 0.5 }
    }

    /// Whether the rate is too far from 0.5, in either direction, to be chance.
    pub fn is_significant(&self) -> bool {
        // The rate's variance under chance is at most 1 / (8 * pairs).
        (self.rate() - 0.5).abs() * (8.0 * self.pairs).sqrt() > SIGNIFICANT
    }
}
