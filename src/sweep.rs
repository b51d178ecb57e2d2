//! Search spaces, and the choice among their trials.

use schemars::JsonSchema;
use serde::Deserialize;

/// The largest sweep that is expanded.
pub const MOST_TRIALS: usize = 10_000;

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// Every combination of the listed values.
    #[default]
    Grid,
}

/// Every way to take one value from each axis, the last axis changing fastest.
/// `None` if there are more than [`MOST_TRIALS`].
pub fn grid<T>(axes: &[Vec<T>]) -> Option<Vec<Vec<&T>>> {
    let size = axes.iter().try_fold(1_usize, |size, axis| size.checked_mul(axis.len()))?;
    (size <= MOST_TRIALS).then(|| {
        axes.iter().fold(vec![Vec::new()], |points, axis| {
            let pairs =
                points.iter().flat_map(|point| axis.iter().map(move |value| (point, value)));
            pairs.map(|(point, value)| [point.as_slice(), &[value]].concat()).collect()
        })
    })
}

/// The index of the highest merit, the first in a tie. Trials without one cannot win.
pub fn winner(merits: impl IntoIterator<Item = Option<f64>>) -> Option<usize> {
    let scored = merits.into_iter().enumerate().filter_map(|(index, merit)| Some((index, merit?)));
    scored.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(index, _)| index)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grid_has_every_combination_unless_it_is_too_large() {
        let axes = [vec![1, 2], vec![3, 4]];
        assert_eq!(grid(&axes).unwrap(), [[&1, &3], [&1, &4], [&2, &3], [&2, &4]]);
        assert!(grid(&vec![vec![0; 10]; 30]).is_none());
    }

    #[test]
    fn the_first_best_trial_wins() {
        assert_eq!(winner([None, Some(0.5), Some(0.7), Some(0.7)]), Some(2));
        assert_eq!(winner([None]), None);
    }
}
