//! Decides which of many tests to flag.

use crate::eval::student;

/// The share of a family's flags that may be expected to be false.
const FALSE_DISCOVERY_RATE: f64 = 0.1;
/// With more, Student's distribution is as good as normal.
const MAX_DEGREES_OF_FREEDOM: usize = 500;

/// The one-sided p-value of a large `t`, from this many learners.
pub fn upper_tail(t: f64, learners: usize) -> f64 {
    let half = student::p_value(t, degrees_of_freedom(learners)) / 2.0;
    if t > 0.0 { half } else { 1.0 - half }
}

/// How many standard errors a 95% interval has on each side.
pub fn interval_width(learners: usize) -> f64 {
    student::critical_value(|t| student::p_value(t, degrees_of_freedom(learners)))
}

fn degrees_of_freedom(learners: usize) -> usize {
    learners.saturating_sub(2).clamp(1, MAX_DEGREES_OF_FREEDOM)
}

/// The subjects of the significant one-sided tests, by Benjamini and Hochberg's procedure.
///
/// Most sound subjects point firmly the other way, and would only dilute the rest. So tests with a
/// p-value over a half are discarded, and the others doubled (Zhao, Small and Su, 2019).
pub fn discoveries<T>(tests: impl IntoIterator<Item = (T, f64)>) -> impl Iterator<Item = T> {
    let mut tests = Vec::from_iter(tests.into_iter().filter(|&(_, p)| p <= 0.5));
    tests.sort_by(|a, b| a.1.total_cmp(&b.1));
    let step = FALSE_DISCOVERY_RATE / tests.len() as f64;
    let passes = |&rank: &usize| 2.0 * tests[rank - 1].1 <= rank as f64 * step;
    let count = (1..=tests.len()).rfind(passes).unwrap_or(0);
    tests.into_iter().take(count).map(|(subject, _)| subject)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_p_value_needs_to_be_lower_among_more_tests_that_could_have_passed() {
        let found = |others: &[f64]| {
            let tests = [0.01].into_iter().chain(others.iter().copied()).enumerate();
            Vec::from_iter(discoveries(tests))
        };
        assert_eq!(found(&[0.3; 3]), [0]);
        assert_eq!(found(&[0.3; 10]), [0; 0]);
        assert_eq!(found(&[0.9; 100]), [0]);
    }
}
