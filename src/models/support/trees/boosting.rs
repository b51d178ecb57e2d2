//! Gradient boosting with early stopping.

use anyhow::Result;

use super::booster::Booster;
use super::matrix::DMatrix;
use crate::models::api::Fit;
use crate::models::kept_loss::KeptLoss;
use crate::models::support::tabular::FeatureSpec;
use crate::nn::{EarlyStopping, StoppingDecision};

/// The gain in the mean validation loss that `patience` trees must make for boosting to go on.
const MIN_DELTA: f64 = 5e-5;

/// The settings of a fit. `xgboost`'s keys of the same names describe them.
pub struct Boosting {
    pub trees: usize,
    pub depth: usize,
    pub eta: f64,
    pub min_child_weight: f64,
    pub l2: f64,
    pub row_share: f64,
    pub feature_share: f64,
    pub patience: usize,
}

impl Boosting {
    /// Fits trees to `train_rows`, and saves those up to the lowest loss on `val_rows`. `on_tree`
    /// gets the number of trees and their mean validation loss.
    pub fn fit(
        &self,
        fit: &Fit,
        spec: &FeatureSpec,
        [train_rows, val_rows]: [&[usize]; 2],
        mut on_tree: impl FnMut(usize, f64),
    ) -> Result<KeptLoss> {
        let (train_table, val_table) = (spec.table(fit.train())?, spec.table(fit.val())?);
        let train = DMatrix::quantized(&train_table, train_rows, None)?;
        let val = DMatrix::quantized(&val_table, val_rows, Some(&train))?;
        let labels = val_table.labels(val_rows);
        let mut booster = Booster::new(
            fit,
            &[&train, &val],
            &[
                ("objective", &"binary:logistic"),
                ("eta", &self.eta),
                ("lambda", &self.l2),
                ("max_depth", &self.depth),
                ("min_child_weight", &self.min_child_weight),
                ("subsample", &self.row_share),
                ("colsample_bytree", &self.feature_share),
            ],
        )?;

        let (mut stopping, mut best) =
            (EarlyStopping::new(self.patience, MIN_DELTA), (1, f64::MAX));
        let most = fit.fixed.trees.unwrap_or(self.trees);
        for trees in 1..=most {
            fit.monitor.progress(trees, most);
            booster.update(trees - 1, &train)?;
            let pairs = booster.probabilities(&val)?.into_iter().zip(&labels);
            let losses = pairs.map(|(p, y)| -f64::from(1.0 - (p - y).abs()).max(1e-7).ln());
            let loss = losses.sum::<f64>() / labels.len() as f64;
            on_tree(trees, loss);
            let StoppingDecision { is_best, stop } =
                stopping.update(fit.fixed.trees.map_or(loss, |_| -(trees as f64)));
            if is_best {
                best = (trees, loss);
            }
            if stop {
                break;
            }
        }
        let (trees, loss) = best;
        booster.save(trees, 1, fit)?;
        fit.record.borrow_mut().choices.trees = Some(trees);
        Ok(KeptLoss { loss, rows: val_rows.to_vec() })
    }
}
