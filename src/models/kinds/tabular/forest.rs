//! A random forest, grown by XGBoost.
//!
//! Squared loss makes each leaf the share of right answers in it, as in scikit-learn. Unlike
//! there, rows are sampled without replacement and splits are chosen among 256 bins.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::{Count, Share};
use crate::dataset::Prediction;
use crate::models::api::{Fit, FitMethod, Model, ModelInput, Needs, Saved};
use crate::models::registry::register;
use crate::models::support::tabular::{Context, Inputs};
use crate::models::support::trees::{self, Booster, Rows};

register!("forest" => Forest);

/// A random forest on the context's features.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Forest {
    /// Which features to read.
    context: Context,
    /// The number of trees.
    trees: Count,
    /// The greatest depth of a tree.
    depth: Count,
    /// The fewest rows in a leaf.
    min_leaf: Count,
    /// The share of rows that a tree sees.
    row_share: Share,
    /// The share of features that a split chooses among.
    feature_share: Share,
}

impl Default for Forest {
    fn default() -> Self {
        Self {
            context: Context::default(),
            trees: Count(100),
            depth: Count(12),
            min_leaf: Count(30),
            row_share: Share(0.632),
            feature_share: Share(0.25),
        }
    }
}

impl Model for Forest {
    fn needs(&self) -> Needs {
        self.context.needs(FitMethod::Solver)
    }

    fn memory(&self, rows: usize, inputs: usize) -> usize {
        trees::memory(rows, inputs)
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let inputs = Inputs::raw(&self.context, fit)?;
        let table = inputs.of(fit.train())?;
        let train = Rows::binned(&table, &table.sample(fit), None)?;
        let mut booster = Booster::new(
            fit,
            &[&train],
            &[
                ("objective", &"reg:squarederror"),
                ("eta", &1),
                // One row's worth of the overall mean keeps a pure leaf short of certainty.
                ("lambda", &1),
                ("num_parallel_tree", &self.trees.0),
                ("max_depth", &self.depth.0),
                ("min_child_weight", &self.min_leaf.0),
                ("subsample", &self.row_share.0),
                ("colsample_bynode", &self.feature_share.0),
            ],
        )?;
        booster.grow(0, &train)?;
        booster.save(1, fit.folder())
    }

    fn predict(&self, saved: &Saved, data: &ModelInput) -> Result<Prediction> {
        trees::predict(saved, data)
    }
}
