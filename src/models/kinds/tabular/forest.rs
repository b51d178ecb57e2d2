//! A random forest, grown by XGBoost.
//!
//! Squared loss makes each leaf the share of right answers in it, as in scikit-learn. Unlike
//! there, rows are sampled without replacement and splits are chosen among 64 bins.

use anyhow::Result;
use cb_runtime::kinds::Exported;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::{Count, Share};
use crate::models::api::{Fit, FitMethod, Model, Needs, Predictor, Saved};
use crate::models::parameters::Parameters;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::tabular::{FeatureContext, FeatureSpec};
use crate::models::support::trees::{self, Booster, DMatrix};

register!("forest" => Forest);

/// A random forest on the context's features.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Forest {
    /// Which features to read.
    context: FeatureContext,
    /// The number of trees.
    trees: Count,
    /// The maximum depth of a tree.
    depth: Count,
    /// The minimum number of rows in a leaf.
    min_leaf: Count,
    /// The fraction of rows that a tree sees.
    row_share: Share,
    /// The fraction of features that a split chooses among.
    feature_share: Share,
}

impl Default for Forest {
    fn default() -> Self {
        Self {
            context: FeatureContext::default(),
            trees: Count(100),
            depth: Count(12),
            min_leaf: Count(30),
            row_share: Share(0.632),
            feature_share: Share(0.25),
        }
    }
}

impl Model for Forest {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::default()
            .choices("model.depth", [6, 9, 12, 16, 24])
            .log("model.min_leaf", 1.0..=300.0)
            .uniform("model.row_share", 0.5..=1.0)
            .uniform("model.feature_share", 0.1..=1.0)
    }

    fn needs(&self) -> Needs {
        Needs { xgboost: true, ..self.context.needs(FitMethod::Solver) }
    }

    fn memory(&self, rows: usize, inputs: usize) -> usize {
        trees::memory(rows, inputs)
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let spec = FeatureSpec::raw(&self.context, fit)?;
        let table = spec.table(fit.train())?;
        let train = DMatrix::quantized(&table, &fit.sample(fit.train()), None)?;
        let mut booster = Booster::new(
            fit,
            &[&train],
            &[
                ("objective", &"reg:squarederror"),
                ("eta", &1),
                // Shrinks each leaf to the overall mean by one row, so none predicts 0 or 1.
                ("lambda", &1),
                ("num_parallel_tree", &self.trees.0),
                ("max_depth", &self.depth.0),
                ("min_child_weight", &self.min_leaf.0),
                ("subsample", &self.row_share.0),
                ("colsample_bynode", &self.feature_share.0),
            ],
        )?;
        booster.update(0, &train)?;
        booster.save(1, self.trees.0, fit)
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        trees::load(saved)
    }

    fn export(&self, saved: &Saved) -> Result<Exported> {
        trees::export(saved)
    }

    fn parameters(&self, saved: &Saved) -> Result<Parameters> {
        trees::importances(saved)
    }
}
