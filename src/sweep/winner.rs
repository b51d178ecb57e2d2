//! Selects the best trial of a sweep.

/// The index of the highest objective, or the first of a tie. Trials without one cannot win.
pub fn winner(objectives: impl IntoIterator<Item = Option<f64>>) -> Option<usize> {
    let scored = objectives
        .into_iter()
        .enumerate()
        .filter_map(|(index, objective)| Some((index, objective?)));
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
