//! Gradient-boosted trees (Chen and Guestrin, 2016).

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::{Count, NonNegative, Share};
use crate::models::api::{Fit, FitMethod, Model, Needs, Predictor, Saved};
use crate::models::registry::register;
use crate::models::support::tabular::{FeatureContext, FeatureSpec};
use crate::models::support::trees::{self, Booster, DMatrix};
use crate::nn::{Curve, EarlyStopping, StoppingDecision};

register!("xgboost" => XgBoost);

/// Boosted trees on the context's features, stopped early by validation loss.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct XgBoost {
    /// Which features to read.
    context: FeatureContext,
    /// The maximum number of trees.
    trees: Count,
    /// The maximum depth of a tree.
    depth: Count,
    /// The learning rate: the weight of each new tree.
    eta: Share,
    /// The minimum sum of hessians in a leaf.
    min_child_weight: NonNegative,
    /// The penalty on squared leaf values.
    l2: NonNegative,
    /// The fraction of rows that a tree sees.
    row_share: Share,
    /// The fraction of features that a tree sees.
    feature_share: Share,
    /// Stop after this many trees without a lower validation loss.
    patience: Count,
}

impl Default for XgBoost {
    fn default() -> Self {
        Self {
            context: FeatureContext::default(),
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
        let spec = FeatureSpec::raw(&self.context, fit)?;
        let (train_table, val_table) = (spec.table(fit.train())?, spec.table(fit.val())?);
        let train = DMatrix::quantized(&train_table, &fit.sample(fit.train()), None)?;
        let val_rows = fit.sample(fit.val());
        let (val, labels) =
            (DMatrix::quantized(&val_table, &val_rows, Some(&train))?, val_table.labels(&val_rows));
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
            fit.monitor.progress(trees, self.trees.0);
            booster.update(trees - 1, &train)?;
            let pairs = booster.probabilities(&val)?.into_iter().zip(&labels);
            let loss: f64 =
                pairs.map(|(p, y)| -f64::from(1.0 - (p - y).abs()).max(1e-7).ln()).sum();
            let mean = loss / labels.len() as f64;
            fit.monitor.log(format!("tree {trees}: val loss {mean:.5}"));
            curve.push(None, mean, fit.monitor);
            match stopping.update(loss) {
                StoppingDecision::Best => best = trees,
                StoppingDecision::Continue => {}
                StoppingDecision::Stop => break,
            }
        }
        curve.save(fit.folder)?;
        booster.save(best, fit.folder)
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        trees::load(saved)
    }
}
