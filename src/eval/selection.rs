//! The `eval` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::{Count, Fraction, Limit};
use crate::dataset::Split;
use crate::rng;

/// Which validation and test rows are scored. It has no effect on training.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RowSelection {
    /// Skip each learner's first N answers. pyKT skips 1.
    pub skip_first: u32,
    /// Score a seeded sample of this many rows, the same for every run.
    pub max_rows: Limit,
    /// Show the model only this share of each held-out history, rounded down, and predict every
    /// later question from that alone.
    pub observed: Option<Fraction>,
    /// The window length for predictions, in place of the `model.history` of training.
    pub history: Option<Count>,
}

impl RowSelection {
    /// Whether `max_rows` leaves some eligible rows of the split unscored.
    pub fn is_sampled(&self, split: &Split) -> bool {
        self.eligible(split).count() > self.max_rows.as_usize()
    }

    fn eligible(&self, split: &Split) -> impl Iterator<Item = usize> {
        let rows = hidden_rows(split, self.observed.unwrap_or(Fraction(0.0)));
        rows.filter(|&row| split.columns.position[row] >= self.skip_first)
    }

    /// The indices of the rows to score.
    pub fn rows(&self, split: &Split) -> Vec<usize> {
        rng::sample(
            self.eligible(split).collect(),
            self.max_rows.as_usize(),
            &mut rng::stream("scored rows", 0),
        )
    }
}

/// The target rows of each history after the first `observed` share of them.
fn hidden_rows(split: &Split, Fraction(observed): Fraction) -> impl Iterator<Item = usize> {
    split.histories().flat_map(move |history| {
        let targets = history.rows.filter(|&row| split.is_target(row));
        let count = targets.clone().count();
        // Without the margin, 0.29 of 100 would be 28.
        let shown = (observed * count as f64 + 1e-9) as usize;
        targets.skip(shown.min(count.saturating_sub(1)))
    })
}

/// Turns the rows after the `observed` share of each history into candidates.
pub fn hide_answers(split: &mut Split, observed: Fraction) {
    let mut target = vec![0; split.rows()];
    hidden_rows(split, observed).for_each(|row| target[row] = 1);
    split.columns.target = target.into();
    split.make_candidates();
}
