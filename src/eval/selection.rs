//! The `eval` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Limit;
use crate::dataset::Split;
use crate::rng;

/// Which validation and test rows are scored. It has no effect on training.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Selection")]
pub struct RowSelection {
    /// Skip each learner's first N answers. pyKT skips 1.
    pub skip_first: u32,
    /// Score a seeded sample of this many rows, the same for every run.
    pub max_rows: Limit,
}

impl RowSelection {
    /// Whether `max_rows` leaves some eligible rows of the split unscored.
    pub fn is_sampled(&self, split: &Split) -> bool {
        self.eligible(split).count() > self.max_rows.as_usize()
    }

    fn eligible(&self, split: &Split) -> impl Iterator<Item = usize> {
        split.targets().filter(|&row| split.columns.position[row] >= self.skip_first)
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
