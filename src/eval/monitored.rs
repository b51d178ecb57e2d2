//! The metric that `train.monitor` names. Only a fit that sets it has this code in its key.

use anyhow::Result;

use super::metric::{self, Metric};
use crate::dataset::{Prediction, Split};
use crate::error::bad_input;

pub const MODULE: &str = module_path!();

/// Its value on a split's target rows, and that value with the sign that makes higher better.
pub fn score(name: &str, split: &Split, prediction: &Prediction) -> Result<(f64, f64)> {
    let metric: Metric = serde_json::from_value(name.into())?;
    let scores = metric::score(split, prediction, &Vec::from_iter(split.targets()));
    let estimate = scores.get(&metric).ok_or_else(|| {
        bad_input!("`train.monitor`: `{name}` is undefined for this model on the validation rows")
    })?;
    Ok((estimate.value, metric.objective(estimate.value)))
}
