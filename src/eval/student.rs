//! Student's t distribution.

use std::f64::consts::FRAC_2_PI;

/// The two-sided p-value of `t`, by the finite series of Abramowitz and Stegun, 26.7.3 and 26.7.4.
pub fn p_value(t: f64, degrees_of_freedom: usize) -> f64 {
    let angle = (t.abs() / (degrees_of_freedom as f64).sqrt()).atan();
    let is_odd = degrees_of_freedom % 2 == 1;
    let (mut term, mut sum) = (if is_odd { angle.cos() } else { 1.0 }, 0.0);
    for power in (usize::from(is_odd)..degrees_of_freedom - 1).step_by(2) {
        sum += term * angle.sin();
        term *= angle.cos().powi(2) * (power + 1) as f64 / (power + 2) as f64;
    }
    1.0 - if is_odd { FRAC_2_PI * (angle + sum) } else { sum }
}

/// The statistic whose p-value is 5%, for a decreasing function from one to the other.
pub fn critical_value(p_value: impl Fn(f64) -> f64) -> f64 {
    let (mut low, mut high) = (0.0, 16.0);
    for _ in 0..40 {
        let middle = f64::midpoint(low, high);
        *if p_value(middle) > 0.05 { &mut low } else { &mut high } = middle;
    }
    high
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_critical_values_are_those_of_the_tables() {
        for (degrees, expected) in [(1, 12.706), (2, 4.303), (3, 3.182), (4, 2.776), (9, 2.262)] {
            assert!((critical_value(|t| p_value(t, degrees)) - expected).abs() < 1e-3);
        }
    }
}
