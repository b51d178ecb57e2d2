//! Search spaces, samplers and pruning, on plain numbers.
//!
//! Whatever is decided about a trial depends only on lower-numbered trials, and waits for them. So
//! the order in which jobs finish changes nothing.

mod halving;
mod sampler;
mod space;
mod study;

pub use halving::Halving;
pub use sampler::{Sampler, Tpe};
pub use space::{Domain, Point, Range, grid};
pub use study::{Inconclusive, Study, TrialOutcome};

/// The largest sweep that is expanded.
pub const MAX_TRIALS: usize = 10_000;

/// The index of the highest merit, the first in a tie. Trials without one cannot win.
pub fn winner(merits: impl IntoIterator<Item = Option<f64>>) -> Option<usize> {
    let scored =
        merits.into_iter().enumerate().filter_map(|(index, objective)| Some((index, objective?)));
    scored.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(index, _)| index)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_best_trial_wins() {
        assert_eq!(winner([None, Some(0.5), Some(0.7), Some(0.7)]), Some(2));
        assert_eq!(winner([None]), None);
    }
}
