//! Nemenyi's test of all pairs of runs, by their mean ranks over data sets.

use std::f64::consts::{SQRT_2, TAU};

use super::student::critical_value;

/// The least difference of mean ranks that is significant at 5%.
pub fn critical_difference(runs: usize, datasets: usize) -> f64 {
    const STEP: f64 = 0.004;
    let density = |index: i32| (-(f64::from(index) * STEP).powi(2) / 2.0).exp() * STEP / TAU.sqrt();
    let masses = Vec::from_iter((-2000..=2000).map(density));
    let mut total = 0.0;
    let below = Vec::from_iter(masses.iter().map(|mass| {
        total += mass;
        total - mass / 2.0
    }));
    // The chance that the range of as many standard normal values as there are runs is larger.
    let p_value = |range: f64| {
        let shift = (range / STEP).round() as usize;
        let within = |index: usize| below.get(index + shift).unwrap_or(&1.0) - below[index];
        let terms = masses
            .iter()
            .enumerate()
            .map(|(index, mass)| mass * within(index).powi(runs as i32 - 1));
        1.0 - runs as f64 * terms.sum::<f64>()
    };
    critical_value(p_value) / SQRT_2 * ((runs * (runs + 1)) as f64 / (6 * datasets) as f64).sqrt()
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_has_the_critical_values_of_demsars_table_5() {
        for (runs, expected) in [(2, 1.960), (5, 2.728), (10, 3.164)] {
            let scale = ((runs * (runs + 1)) as f64 / 84.0).sqrt();
            assert!((super::critical_difference(runs, 14) / scale - expected).abs() < 3e-3);
        }
    }
}
