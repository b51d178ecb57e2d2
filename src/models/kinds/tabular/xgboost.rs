//! Gradient-boosted trees (Chen and Guestrin, 2016).

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::{Count, NonNegative, Share};
use crate::dataset::Prediction;
use crate::models::api::{Fit, FitMethod, Model, ModelInput, Needs, Saved};
use crate::models::registry::register;
use crate::models::support::tabular::{Context, Inputs};
use crate::models::support::trees::{self, Booster, Rows};
use crate::nn::{Curve, EarlyStopping, StoppingDecision};

register!("xgboost" => XgBoost);

/// Boosted trees on the context's features, stopped early by validation loss.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct XgBoost {
    /// Which features to read.
    context: Context,
    /// The most trees.
    trees: Count,
    /// The greatest depth of a tree.
    depth: Count,
    /// The weight of each new tree.
    eta: Share,
    /// The least sum of hessians in a leaf.
    min_child_weight: NonNegative,
    /// The penalty on squared leaf values.
    l2: NonNegative,
    /// The share of rows that a tree sees.
    row_share: Share,
    /// The share of features that a tree sees.
    feature_share: Share,
    /// Stop after this many trees without a lower validation loss.
    patience: Count,
}

impl Default for XgBoost {
    fn default() -> Self {
        Self {
            context: Context::default(),
            trees: Count(1000),
            depth: Count(6),
            eta: Share(0.05),
            min_child_weight: NonNegative(10.0),
            l2: NonNegative(10.0),
            row_share: Share(0.8),
            feature_share: Share(0.6),
            patience: Count(30),
        }
    }
}

impl Model for XgBoost {
    fn needs(&self) -> Needs {
        self.context.needs(FitMethod::Boosting)
    }

    fn memory(&self, rows: usize, inputs: usize) -> usize {
        trees::memory(rows, inputs)
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let inputs = Inputs::raw(&self.context, fit)?;
        let (train_table, val_table) = (inputs.of(fit.train())?, inputs.of(fit.val())?);
        let train = Rows::binned(&train_table, &train_table.sample(fit), None)?;
        let val_rows = val_table.sample(fit);
        let (val, outcomes) =
            (Rows::binned(&val_table, &val_rows, Some(&train))?, val_table.outcomes(&val_rows));
        let mut booster = Booster::new(
            fit,
            &[&train, &val],
            &[
                ("objective", &"binary:logistic"),
                ("eta", &self.eta.0),
                ("lambda", &self.l2.0),
                ("max_depth", &self.depth.0),
                ("min_child_weight", &self.min_child_weight.0),
                ("subsample", &self.row_share.0),
                ("colsample_bytree", &self.feature_share.0),
            ],
        )?;

        let mut stopping = EarlyStopping::new(self.patience.0);
        let (mut best, mut curve) = (1, Curve::default());
        for trees in 1..=self.trees.0 {
            fit.trainer.monitor.progress(trees, self.trees.0);
            booster.grow(trees - 1, &train)?;
            let pairs = booster.probabilities(&val)?.into_iter().zip(&outcomes);
            let loss: f64 =
                pairs.map(|(p, y)| -f64::from(1.0 - (p - y).abs()).max(1e-7).ln()).sum();
            let mean = loss / outcomes.len() as f64;
            fit.trainer.monitor.log(format!("tree {trees}: val loss {mean:.5}"));
            curve.push(None, mean, fit.trainer.monitor);
            match stopping.update(loss) {
                StoppingDecision::Best => best = trees,
                StoppingDecision::Continue => {}
                StoppingDecision::Stop => break,
            }
        }
        curve.save(fit.folder())?;
        booster.save(best, fit.folder())
    }

    fn predict(&self, saved: &Saved, data: &ModelInput) -> Result<Prediction> {
        trees::predict(saved, data)
    }
}
