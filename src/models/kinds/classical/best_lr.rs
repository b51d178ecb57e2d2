//! Best-LR (Gervet et al., 2020): When is Deep Learning the Best Approach to Knowledge Tracing?

use anyhow::Result;
use cb_runtime::kinds::best_lr::PastCounts;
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

register!("best_lr" => BestLr);

/// A logistic regression on the item, its concepts, and the learner's successes and failures.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BestLr {
    /// The penalty on the squared weights of concepts and items: scikit-learn's `1 / C`.
    pub l2: Positive,
}

impl Default for BestLr {
    fn default() -> Self {
        Self { l2: Positive(2.0) }
    }
}

impl Model for BestLr {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::default().log("model.l2", 0.03..=100.0)
    }

    fn needs(&self) -> Needs {
        Needs { members: true, candidates: true, items: true, ..FitMethod::Solver.into() }
    }

    fn memory(&self, rows: usize, _inputs: usize) -> usize {
        sparse::memory::<PastCounts>(rows)
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        sparse::fit::<PastCounts>(fit, self.l2.0)
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        sparse::open::<PastCounts>(saved).map(replay)
    }

    fn export(&self, saved: &Saved) -> Result<Exported> {
        Ok(sparse::open::<PastCounts>(saved)?.export())
    }

    fn parameters(&self, saved: &Saved) -> Result<Parameters> {
        sparse::parameters::<PastCounts>(saved)
    }
}
