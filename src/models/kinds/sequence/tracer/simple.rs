//! The simple models that `tracer` falls back on where its training data is thin.

use std::iter::zip;
use std::path::Path;

use anyhow::Result;
use cb_runtime::kinds::ensemble::SimpleModels;
use cb_runtime::kinds::{Input, logistic};

use crate::json;
use crate::models::api::{Fit, ModelInput};
use crate::models::kinds::classical::best_lr::BestLr;
use crate::models::kinds::classical::elo::Elo;
use crate::models::kinds::classical::irt::Irt;
use crate::models::kinds::tabular::logistic::Logistic;
use crate::models::support::sparse;
use crate::models::support::tabular::FeatureSpec;

/// Absent if none of them has a share.
const FILE: &str = "simple_models.json";

/// Each has its kind's default settings, and an equal share.
pub fn train(fit: &Fit, spec: &FeatureSpec) -> Result<SimpleModels> {
    let spec = spec.without_images();
    let weights = Logistic::default().train(fit, &spec)?;
    Ok(SimpleModels {
        elo: Elo::default().train(&fit.train().split),
        irt: Irt::default().train(fit),
        best_lr: sparse::train(fit, BestLr::default().l2.0),
        logistic: logistic::Logistic { scaling: spec.scaling, weights },
        weights: [0.25; 4],
    })
}

pub fn save(models: &SimpleModels, folder: &Path) -> Result<()> {
    let is_used = models.weights.iter().any(|&weight| weight > 0.0);
    if is_used { json::write(&folder.join(FILE), models) } else { Ok(()) }
}

pub fn open(folder: &Path) -> Result<Option<SimpleModels>> {
    let file = folder.join(FILE);
    file.exists().then(|| json::read(&file)).transpose()
}

/// Each row's logits of a correct answer.
pub fn logits(
    models: &SimpleModels,
    spec: &FeatureSpec,
    data: &ModelInput,
) -> Result<Vec<[f32; 4]>> {
    let spec = spec.raw_without_images();
    let (table, mut logits) = (spec.table(data)?, Vec::with_capacity(data.split.rows()));
    for history in data.split.histories() {
        let mut state = models.start();
        for (row, (question, answer)) in zip(history.rows.clone(), history.steps()) {
            let input = Input { features: &table.gather(&[row]), ..question.into() };
            logits.push(models.logits(&state, &input));
            if let Some(answer) = answer {
                models.observe(&mut state, &input, answer);
            }
        }
    }
    Ok(logits)
}
