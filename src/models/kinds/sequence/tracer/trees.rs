//! Boosted trees on `tracer`'s features, whose logit is blended with the network's.

use std::path::Path;

use anyhow::Result;
use cb_runtime::kinds::tracer::Blend;
use cb_runtime::kinds::trees::Trees;

use crate::dataset::Prediction;
use crate::models::api::{Fit, ModelInput, Saved};
use crate::models::parameters::Parameters;
use crate::models::support::tabular::FeatureSpec;
use crate::models::support::trees::{self, Booster, Boosting};
use crate::{json, rng};

const BLEND_FILE: &str = "blend.json";
/// Trees gain little from more rows than this, and would dominate the time and memory of a fit.
const MAX_ROWS: usize = 1_000_000;
const BOOSTING: Boosting = Boosting {
    trees: 1000,
    depth: 6,
    eta: 0.05,
    min_child_weight: 10.0,
    l2: 10.0,
    row_share: 0.8,
    feature_share: 0.4,
    patience: 30,
};

/// The memory of a fit to `rows` training and validation rows, in bytes.
pub fn memory(rows: usize, inputs: usize) -> usize {
    trees::memory(rows.min(2 * MAX_ROWS), inputs)
}

/// Fits and saves the trees. Returns their probability of a correct answer for each validation row.
pub fn fit(fit: &Fit, spec: &FeatureSpec) -> Result<Vec<f32>> {
    let spec = spec.raw_without_images();
    let sample =
        |data, rows| rng::sample(fit.sample(data), rows, &mut rng::stream("rows", fit.seed));
    let (train_rows, val_rows) = (sample(fit.train(), MAX_ROWS), sample(fit.val(), MAX_ROWS / 4));
    let kept = BOOSTING.fit(fit, &spec, [&train_rows, &val_rows], |_, _| {})?;
    let booster = Booster::open(fit.folder, fit.settings.threads.0)?;
    let p_correct = booster.predict(&spec.table(fit.val())?)?;
    let reloaded = |_: &ModelInput| Ok(Prediction::binary(p_correct.clone()));
    kept.require_reproduced(fit.val_loss(&reloaded, &val_rows)?)?;
    Ok(p_correct)
}

pub fn save_blend(blend: Blend, folder: &Path) -> Result<()> {
    json::write(&folder.join(BLEND_FILE), &blend)
}

pub struct BlendedTrees {
    spec: FeatureSpec,
    booster: Booster,
    blend: Blend,
}

impl BlendedTrees {
    pub fn open(saved: &Saved, spec: &FeatureSpec) -> Result<Self> {
        Ok(Self {
            spec: spec.raw_without_images(),
            booster: Booster::open(saved.folder, saved.runtime.threads)?,
            blend: json::read(&saved.folder.join(BLEND_FILE))?,
        })
    }

    pub fn importances(saved: &Saved, spec: &FeatureSpec) -> Result<Parameters> {
        Booster::open(saved.folder, 1)?.importances(&spec.raw_without_images())
    }

    pub fn export(&self) -> Result<(Trees, Blend)> {
        Ok((self.booster.to_trees(&self.spec)?, self.blend))
    }

    /// Blends the trees into the network's logit of a correct answer for each row of `input`.
    pub fn blend_into(&self, logits: &mut [f32], input: &ModelInput) -> Result<()> {
        let p_trees = self.booster.predict(&self.spec.table(input)?)?;
        for (logit, p_trees) in logits.iter_mut().zip(p_trees) {
            *logit = self.blend.logit(*logit, p_trees);
        }
        Ok(())
    }
}
