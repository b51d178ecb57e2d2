//! DAS3H (Choffin et al., 2019): <https://arxiv.org/abs/1905.06873>
//!
//! The paper's weight for each learner is left out, since a held-out learner would have none.

use anyhow::Result;
use cb_runtime::kinds::das3h::PastTimes;
use cb_runtime::kinds::{Exported, OnlineModel};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Positive;
use crate::models::api::{Fit, FitMethod, Model, Needs, Predictor, Saved};
use crate::models::parameters::Parameters;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::online::replay;
use crate::models::support::sparse;

register!("das3h" => Das3h);

/// A logistic regression on the item, and on recent attempts and successes at its concepts.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Das3h {
    /// The penalty on the squared weights of concepts and items: scikit-learn's `1 / C`.
    l2: Positive,
}

impl Default for Das3h {
    fn default() -> Self {
        Self { l2: Positive(4.0) }
    }
}

impl Model for Das3h {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::default().log("model.l2", 0.03..=100.0)
    }

    fn needs(&self) -> Needs {
        Needs {
            members: true,
            candidates: true,
            items: true,
            time: true,
            ..FitMethod::Solver.into()
        }
    }

    fn memory(&self, rows: usize, _inputs: usize) -> usize {
        sparse::memory::<PastTimes>(rows)
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        sparse::fit::<PastTimes>(fit, self.l2.0)
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        sparse::open::<PastTimes>(saved).map(replay)
    }

    fn export(&self, saved: &Saved) -> Result<Exported> {
        Ok(sparse::open::<PastTimes>(saved)?.export())
    }

    fn parameters(&self, saved: &Saved) -> Result<Parameters> {
        sparse::parameters::<PastTimes>(saved)
    }
}
