//! Gradient-boosted trees (Chen and Guestrin, 2016).

use anyhow::Result;
use cb_runtime::kinds::Exported;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::{Count, NonNegative, Share};
use crate::models::api::{Fit, FitMethod, Model, Needs, Predictor, Saved};
use crate::models::parameters::Parameters;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::tabular::{FeatureContext, FeatureSpec};
use crate::models::support::trees::{self, Boosting};
use crate::nn::Curve;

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
    fn search_space(&self) -> SearchSpace {
        SearchSpace::default()
            .choices("model.depth", 2..=10)
            .log("model.eta", 0.01..=0.3)
            .log("model.min_child_weight", 1.0..=300.0)
            .log("model.l2", 0.1..=300.0)
            .uniform("model.row_share", 0.5..=1.0)
            .uniform("model.feature_share", 0.1..=1.0)
    }

    fn format(&self) -> u32 {
        2
    }

    fn needs(&self) -> Needs {
        Needs { xgboost: true, ..self.context.needs(FitMethod::ValidatedSolver) }
    }

    fn memory(&self, rows: usize, inputs: usize) -> usize {
        trees::memory(rows, inputs)
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let spec = FeatureSpec::raw_with_offset(&self.context, fit)?;
        let boosting = Boosting {
            trees: self.trees.0,
            depth: self.depth.0,
            eta: self.eta.0,
            min_child_weight: self.min_child_weight.0,
            l2: self.l2.0,
            row_share: self.row_share.0,
            feature_share: self.feature_share.0,
            patience: self.patience.0,
        };
        let rows = [fit.train(), fit.val()].map(|data| fit.sample(data));
        let mut curve = Curve::default();
        let kept =
            boosting.fit(fit, &spec, rows.each_ref().map(Vec::as_slice), |trees, loss| {
                fit.monitor.log(format!("tree {trees}: val loss {loss:.5}"));
                curve.push(None, loss, fit.monitor);
            })?;
        fit.kept.get_or_init(|| kept);
        curve.save(fit.folder)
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
